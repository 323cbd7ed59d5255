#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(1, 1, 1)))
kernel void filter_kernel(global const float* restrict x,
                          global float* restrict y,
                          int N) {
  constant float weights[2] __attribute__((aligned(16))) = {
    0.25f, 1.5f,
  };
  float total = 1.0f;
  for (int i = 0; i < N; ++i) {
    const float x_value = x[i];
    const float weights_value = weights[i & 1];
    total = total + x_value * weights_value;
  }
  y[0] = total;
}
