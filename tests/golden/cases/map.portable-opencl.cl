#pragma OPENCL FP_CONTRACT OFF

// z[i] = a * x[i] + y[i]
__attribute__((reqd_work_group_size(32, 1, 1)))
kernel void saxpy_z_kernel(global const float* x,
                           global const float* y,
                           global float* z,
                           float a) {
  const int i = (int)(get_group_id(0) + get_global_offset(0) / 32) * 32 + (int)get_local_id(0);
  const int x_at = i * 4;
  const float4 x_value = *(global const float4*)(x + x_at);
  const float4 y_value = *(global const float4*)(y + x_at);
  const float4 z_1 = mad(x_value, (float4)(a), y_value);
  *(global float4*)(z + x_at) = z_1;
}
