#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(1, 1, 1)))
kernel void reverse_kernel(global const int* restrict from,
                           global int* restrict to,
                           int n) {
  const int group_x = (int)get_global_id(0);
  const int from_value = from[group_x];
  to[n - group_x - 1] = from_value;
}

#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(1, 1, 1)))
kernel void negate_kernel(global const int* restrict from,
                          global int* restrict to) {
  const int group_x = (int)get_global_id(0);
  const int from_value = from[group_x];
  to[group_x] = (int)-(uint)from_value;
}
