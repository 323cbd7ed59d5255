#pragma OPENCL FP_CONTRACT OFF

static inline float lc_shuffle_float(float value, int source, int width) {
  float result;
  __asm__ volatile("shfl.sync.idx.b32 %0, %1, %2, %3, 0xffffffff;"
                   : "=f"(result) : "f"(value), "r"(source), "r"((32 - width) << 8 | 31));
  return result;
}

__attribute__((reqd_work_group_size(32, 1, 1)))
kernel void pairs_kernel(global const float* restrict x,
                         global float* restrict y) {
  const int local_x = (int)get_local_id(0);
  const float x_value = x[local_x];
  const float other = lc_shuffle_float(x_value, (local_x ^ 1) & 1, 2);
  y[local_x] = x_value + other;
}
