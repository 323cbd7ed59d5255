__attribute__((reqd_work_group_size(32, 1, 1)))
kernel void tail_kernel(global const float* restrict x,
                        global float* restrict y,
                        int N) {
  const int t = (int)get_local_id(0) * 2;
  const int2 taken = t + (int2)(0, 1) < N;
  const bool t_1 = taken.s0 != 0;
  const float x_value = t_1 ? x[t] : 0.0f;
  const int t_2 = t + 1;
  const bool t_3 = taken.s1 != 0;
  const float x_value_1 = t_3 ? x[t_2] : 0.0f;
  const float2 t_4 = (float2)(x_value, x_value_1) * 2.0f;
  if (t_1) y[t] = t_4.s0;
  if (t_3) y[t_2] = t_4.s1;
}
