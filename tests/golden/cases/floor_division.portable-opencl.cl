#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void divide_kernel(global const int* restrict a,
                          global const int* restrict b,
                          global int* restrict safe,
                          global int* restrict plain) {
  const int local_x = (int)get_local_id(0);
  const int b_value = b[local_x];
  const int a_value = a[local_x];
  const uint t = (uint)a_value;
  const uint t_1 = min(t, -t);
  const uint t_2 = (uint)b_value;
  const uint t_3 = max(min(t_2, -t_2), 1u);
  const uint t_4 = t_1 / t_3;
  const uint t_5 = (a_value ^ b_value) < 0 ? -(t_4 * t_3 == t_1 ? t_4 : t_4 + 1u) : t_4;
  safe[local_x] = b_value == 0 ? 0 : (int)t_5;
  plain[local_x] = local_x / 3;
}
