#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(64, 1, 1)))
kernel void scale_kernel(global const float* restrict x,
                         global float* restrict y,
                         float a,
                         int N) {
  const int i = (int)((uint)(int)(get_group_id(0) + get_global_offset(0) / 64) * 64u) + (int)get_local_id(0);
  if (i < N) {
    const float x_value = x[i];
    y[i] = a * x_value + 0.125f;
  }
}
