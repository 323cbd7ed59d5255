#pragma OPENCL FP_CONTRACT OFF

static inline long4 lc_load_global_long_long2x2(global const long* from) {
  global const long2* p = (global const long2*)from;
  return (long4)(p[0], p[1]);
}

__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void high_bits_kernel(global const long* restrict flags,
                             global const uint* restrict x,
                             global uint* restrict y) {
  const int i = (int)get_local_id(0) * 4;
  const int x_at = i >> 1;
  const long4 flags_value = lc_load_global_long_long2x2(flags + i);
  const uint2 x_value = *(global const uint2*)(x + x_at);
  const short4 chosen = select((short4)(9), convert_short4((uint4)(x_value.s0, x_value.s0 >> 16u, x_value.s1, x_value.s1 >> 16u)), convert_short4((flags_value << 32L) != 0L));
  const uint4 converted = convert_uint4(convert_ushort4(chosen));
  *(global uint2*)(y + x_at) = (uint2)(converted.s0 | (converted.s1 << 16u), converted.s2 | (converted.s3 << 16u));
}
