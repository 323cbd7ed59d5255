__attribute__((reqd_work_group_size(15, 1, 1)))
kernel void increment_kernel(global const uint* restrict x,
                             global uint* restrict y) {
  const int local_x = (int)get_local_id(0);
  const int t = local_x >> 2;
  const uint x_value = x[t];
  const uint t_1 = (uint)(local_x & 3) * 8u;
  const uint bits = ((((x_value >> t_1) & 255u) + 1u) & 255u) << t_1;
  const uint kept = ~(255u << t_1);
  const int place = t;
  uint seen = 0u;
  bool again = true;
  while (again) {
    const uint found = atomic_cmpxchg(y + place, seen, (seen & kept) | bits);
    again = found != seen;
    seen = found;
  }
}
