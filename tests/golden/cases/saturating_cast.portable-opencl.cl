#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void to_integer_kernel(global const float* restrict x,
                              global int* restrict y) {
  const int local_x = (int)get_local_id(0);
  const float x_value = x[local_x];
  const float multiplied = x_value * 4e+09f;
  y[local_x] = isnan(multiplied) ? 0 : multiplied >= 2147483648.0f ? 2147483647 : (int)fmin(fmax(multiplied, -2147483648.0f), 2147483520.0f);
}
