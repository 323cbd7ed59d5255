#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(32, 1, 1)))
kernel void pairs_kernel(global const float* restrict x,
                         global float* restrict y) {
  local uint exchange[32] __attribute__((aligned(16)));
  const int local_x = (int)get_local_id(0);
  const float x_value = x[local_x];
  exchange[local_x] = as_uint(x_value);
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint exchange_value = exchange[(local_x & -2) + ((local_x ^ 1) & 1)];
  barrier(CLK_LOCAL_MEM_FENCE);
  const float other = as_float(exchange_value);
  y[local_x] = x_value + other;
}
