#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(32, 1, 1)))
kernel void tail_kernel(global const float* restrict x,
                        global float* restrict y,
                        int N) {
  const int x_at = (int)get_local_id(0) * 2;
  const int2 taken = x_at + (int2)(0, 1) < N;
  const bool holds = taken.s0 != 0;
  const float x_value = holds ? x[x_at] : 0.0f;
  const int x_at_1 = x_at + 1;
  const bool holds_1 = taken.s1 != 0;
  const float x_value_1 = holds_1 ? x[x_at_1] : 0.0f;
  const float2 multiplied = (float2)(x_value, x_value_1) * 2.0f;
  if (holds) y[x_at] = multiplied.s0;
  if (holds_1) y[x_at_1] = multiplied.s1;
}
