#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(8, 8, 1)))
kernel void transpose_kernel(global const float* restrict x,
                             global float* restrict y) {
  local float tile[72] __attribute__((aligned(16)));
  const int local_y = (int)get_local_id(1);
  const int local_x = (int)get_local_id(0);
  const int x_at = local_y * 8 + local_x;
  const float x_value = x[x_at];
  tile[local_y * 9 + local_x] = x_value;
  barrier(CLK_LOCAL_MEM_FENCE);
  const float tile_value = tile[local_x * 9 + local_y];
  y[x_at] = tile_value;
}
