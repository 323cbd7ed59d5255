#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void by_row_kernel(global const int* restrict flag,
                          global const float* restrict x,
                          global float* restrict y,
                          global float* restrict z) {
  const int local_x = (int)get_local_id(0);
  const int i = local_x * 4;
  const int flag_value = flag[local_x];
  const bool on = flag_value > 0;
  const int mask = on ? -1 : 0;
  const float4 x_value = *(global const float4*)(x + i);
  *(global float4*)(y + i) = select((float4)(9.0f), x_value, (int4)(mask));
  *(global float4*)(z + i) = select((float4)(9.0f), x_value, mask & (x_value < 0.0f));
}
