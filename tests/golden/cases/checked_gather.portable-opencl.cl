#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void gather_kernel(global const float* restrict table,
                          global const uint* restrict at,
                          global float* restrict y,
                          global uint* restrict fault,
                          int N) {
  const int local_x = (int)get_local_id(0);
  const uint k = at[local_x];
  const uint converted = (uint)N;
  if (converted <= k) atomic_max(fault, 1u);
  const float table_value = k < converted ? table[k] : 0.0f;
  y[local_x] = table_value;
}
