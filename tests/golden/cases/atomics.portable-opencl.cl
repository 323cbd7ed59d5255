#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void total_kernel(global const float* restrict x,
                         global uint* y) {
  const int local_x = (int)get_local_id(0);
  if (local_x == 0) y[0] = 0u;
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  const float term = x[local_x];
  uint seen = 0u;
  bool again = true;
  while (again) {
    const uint found = atomic_cmpxchg(y, seen, as_uint(as_float(seen) + term));
    again = found != seen;
    seen = found;
  }
}
