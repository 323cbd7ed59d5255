#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void masked_select_kernel(global const uint* restrict mask,
                                 global const int* restrict a,
                                 global const int* restrict b,
                                 global const float* restrict x,
                                 global float* restrict y) {
  const int i = (int)get_local_id(0) * 4;
  const uint4 mask_value = *(global const uint4*)(mask + i);
  const int4 a_value = *(global const int4*)(a + i);
  const int4 b_value = *(global const int4*)(b + i);
  const float4 x_value = *(global const float4*)(x + i);
  *(global float4*)(y + i) = select((float4)(-1.0f), x_value, (mask_value != 0u) & (a_value == b_value));
}
