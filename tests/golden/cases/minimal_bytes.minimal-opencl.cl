#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(15, 1, 1)))
kernel void increment_kernel(global const uint* restrict x,
                             global uint* restrict y) {
  const int local_x = (int)get_local_id(0);
  const int x_at = local_x >> 2;
  const uint x_value = x[x_at];
  const uint multiplied = (uint)(local_x & 3) * 8u;
  const uint bits = ((((x_value >> multiplied) & 255u) + 1u) & 255u) << multiplied;
  const uint kept = ~(255u << multiplied);
  uint seen = 0u;
  bool again = true;
  while (again) {
    const uint found = atomic_cmpxchg(y + x_at, seen, (seen & kept) | bits);
    again = found != seen;
    seen = found;
  }
}
