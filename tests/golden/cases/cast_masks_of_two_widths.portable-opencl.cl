#pragma OPENCL FP_CONTRACT OFF

static inline long4 lc_load_global_long_long2x2(global const long* from) {
  global const long2* p = (global const long2*)from;
  return (long4)(p[0], p[1]);
}

__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void widths_kernel(global const long* restrict wide,
                          global const uchar* restrict narrow,
                          global const float* restrict x,
                          global float* restrict y) {
  const int i = (int)get_local_id(0) * 4;
  const long4 wide_value = lc_load_global_long_long2x2(wide + i);
  const uchar4 narrow_value = as_uchar4(*(global const uint*)(narrow + i));
  const float4 x_value = *(global const float4*)(x + i);
  *(global float4*)(y + i) = select((float4)(9.0f), x_value, convert_int4(convert_char4(wide_value > 0L) | (narrow_value == (uchar)3)));
}
