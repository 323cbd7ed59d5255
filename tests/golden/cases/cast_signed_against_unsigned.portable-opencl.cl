#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void below_kernel(global const int* restrict a,
                         global const uint* restrict b,
                         global uint* restrict y) {
  const int i = (int)get_local_id(0) * 4;
  const int4 a_value = *(global const int4*)(a + i);
  const uint4 b_value = *(global const uint4*)(b + i);
  *(global uint4*)(y + i) = select((uint4)(9u), b_value, (a_value < 0) | (convert_uint4(a_value) < b_value));
}
