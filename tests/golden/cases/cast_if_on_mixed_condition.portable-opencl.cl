#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void masked_if_kernel(global const uint* restrict mask,
                             global const int* restrict a,
                             global const int* restrict b,
                             global int* restrict y) {
  const int i = (int)get_local_id(0) * 4;
  const int4 b_value = *(global const int4*)(b + i);
  int4 value = b_value;
  const uint4 mask_value = *(global const uint4*)(mask + i);
  const int4 a_value = *(global const int4*)(a + i);
  const int4 taken = (mask_value != 0u) & (a_value == b_value);
  value = select(value, as_int4(as_uint4(value) + 100u), taken);
  *(global int4*)(y + i) = value;
}
