#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void wrap_kernel(global const uint* restrict x,
                        global int* restrict y) {
  const int local_x = (int)get_local_id(0);
  const uint x_value = x[local_x >> 2];
  const int multiplied = (((int)(x_value >> ((uint)(local_x & 3) * 8u)) << 24) >> 24) * 100;
  y[local_x] = (as_int(abs((multiplied << 24) >> 24)) << 24) >> 24;
}
