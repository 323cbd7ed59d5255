__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void add_kernel(global const uint* restrict a,
                       global const uint* restrict b,
                       global uint* restrict y) {
  const int t = (int)get_local_id(0) * 2;
  const uint2 a_value = *(global const uint2*)(a + t);
  const uint2 b_value = *(global const uint2*)(b + t);
  const uint t_1 = a_value.s0 + b_value.s0;
  *(global uint2*)(y + t) = (uint2)(t_1, a_value.s1 + b_value.s1 + (t_1 < a_value.s0 ? 1u : 0u));
}
