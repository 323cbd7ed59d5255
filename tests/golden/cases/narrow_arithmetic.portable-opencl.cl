#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void wrap_kernel(global const char* restrict x,
                        global int* restrict y) {
  const int local_x = (int)get_local_id(0);
  const char x_value = x[local_x];
  y[local_x] = (int)as_char((uchar)abs((int)(char)(x_value * 100)));
}
