#pragma OPENCL FP_CONTRACT OFF

// y[i] = x[i - 1] ?? 0 + x[i] + x[i + 1] ?? 0
__attribute__((reqd_work_group_size(32, 1, 1)))
kernel void smooth_y_kernel(global const float* restrict x,
                            global float* restrict y) {
  const int local_x = (int)get_local_id(0);
  if (local_x < 25) {
    const int i = local_x;
    const int x_at = i * 4;
    const float x_value = i > 0 ? x[x_at - 1] : 0.0f;
    const float4 x_value_1 = *(global const float4*)(x + x_at);
    const float x_value_2 = i < 24 ? x[x_at + 4] : 0.0f;
    const float4 y_1 = (float4)(x_value, x_value_1.s0, x_value_1.s1, x_value_1.s2) + x_value_1 + (float4)(x_value_1.s1, x_value_1.s2, x_value_1.s3, x_value_2);
    *(global float4*)(y + x_at) = y_1;
  }
}
