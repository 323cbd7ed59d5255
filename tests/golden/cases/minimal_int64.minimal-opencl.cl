#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void add_kernel(global const uint* restrict a,
                       global const uint* restrict b,
                       global uint* restrict y) {
  const int a_at = (int)get_local_id(0) * 2;
  const uint2 a_value = *(global const uint2*)(a + a_at);
  const uint2 b_value = *(global const uint2*)(b + a_at);
  const uint added = a_value.s0 + b_value.s0;
  *(global uint2*)(y + a_at) = (uint2)(added, a_value.s1 + b_value.s1 + (added < a_value.s0 ? 1u : 0u));
}
