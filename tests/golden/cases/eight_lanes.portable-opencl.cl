#pragma OPENCL FP_CONTRACT OFF

static inline float8 lc_load_global_float_float4x2(global const float* from) {
  global const float4* p = (global const float4*)from;
  return (float8)(p[0], p[1]);
}

static inline void lc_store_global_float_float4x2(float8 value, global float* to) {
  global float4* p = (global float4*)to;
  p[0] = value.s0123;
  p[1] = value.s4567;
}

__attribute__((reqd_work_group_size(8, 1, 1)))
kernel void relu_kernel(global const float* restrict x,
                        global float* restrict y) {
  const int x_at = (int)get_local_id(0) * 8;
  const float8 v = lc_load_global_float_float4x2(x + x_at);
  lc_store_global_float_float4x2(select((float8)(0.0f), v, v > 0.0f), y + x_at);
}
