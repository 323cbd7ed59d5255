#pragma OPENCL FP_CONTRACT OFF

static inline float2 lc_unpack_f16(uint x) {
  float low, high;
  __asm__("{ .reg .b16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h; }"
          : "=f"(low), "=f"(high) : "r"(x));
  return (float2)(low, high);
}

static inline float8 lc_unpack_f16_x4(uint4 x) {
  return (float8)(lc_unpack_f16(x.s0), lc_unpack_f16(x.s1), lc_unpack_f16(x.s2), lc_unpack_f16(x.s3));
}

static inline float lc_shuffle_float(float value, int source, int width) {
  float result;
  __asm__ volatile("shfl.sync.idx.b32 %0, %1, %2, %3, 0xffffffff;"
                   : "=f"(result) : "f"(value), "r"(source), "r"((32 - width) << 8 | 31));
  return result;
}

// y[n] = sum[d](x[n, d])
__attribute__((reqd_work_group_size(32, 1, 1)))
kernel void halves_by_row_y_kernel(global const uint* restrict x,
                                   global float* restrict y) {
  const int local_x = (int)get_local_id(0);
  const int member = local_x & 7;
  const int n = local_x >> 3;
  float8 y_sum = (float8)(0.0f);
  const uint4 x_value = *(global const uint4*)(x + (member * 4 + n * 32));
  y_sum = y_sum + lc_unpack_f16_x4(x_value);
  const float8 partial = y_sum;
  const float4 added = partial.s0123 + partial.s4567;
  const float2 added_1 = added.s01 + added.s23;
  const float added_2 = added_1.s0 + added_1.s1;
  const float other = lc_shuffle_float(added_2, member ^ 4, 8);
  const float added_3 = added_2 + other;
  const float other_1 = lc_shuffle_float(added_3, member ^ 2, 8);
  const float added_4 = added_3 + other_1;
  const float other_2 = lc_shuffle_float(added_4, member ^ 1, 8);
  const float y_1 = added_4 + other_2;
  if (member < 1) y[n] = y_1;
}
