#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void rotate_kernel(global const float* restrict points,
                          global float* restrict turned) {
  const int points_at = (int)get_local_id(0) * 3;
  const float3 p = vload3(0, points + points_at);
  vstore3((float3)(p.s12, -p.s0), 0, turned + points_at);
}
