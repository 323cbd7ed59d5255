#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void plain_kernel(global const float* restrict a,
                         global const float* restrict b,
                         global float* restrict y) {
  const int i = (int)get_local_id(0) * 4;
  const float4 a_value = *(global const float4*)(a + i);
  const float4 b_value = *(global const float4*)(b + i);
  const float4 sum = a_value + b_value * 0.5f;
  *(global float4*)(y + i) = select(b_value, sum, (sum > 0.0f) & (a_value < 1.0f));
}
