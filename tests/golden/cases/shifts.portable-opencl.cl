#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void shift_kernel(global const uint* restrict x,
                         global const int* restrict count,
                         global uint* restrict y) {
  const int local_x = (int)get_local_id(0);
  const int count_value = count[local_x];
  const uint converted = (uint)count_value * 10u;
  const uint x_value = x[local_x];
  y[local_x] = (converted <= 31u ? x_value << (converted & 31u) : 0u) + (x_value >> 1u);
}
