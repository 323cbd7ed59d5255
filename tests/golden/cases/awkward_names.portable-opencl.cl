#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(4, 1, 1)))
kernel void main_kernel(global const float* restrict global_v,
                        global float* restrict float4_v,
                        float half_v,
                        float xcf83) {
  const int local_x = (int)get_local_id(0);
  const float global_value = global_v[local_x];
  const float select_v = global_value * half_v;
  float4_v[local_x] = select_v * select_v + xcf83;
}
