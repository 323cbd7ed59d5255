#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void divide_kernel(global const int* restrict a,
                          global const int* restrict b,
                          global int* restrict safe,
                          global int* restrict plain) {
  const int local_x = (int)get_local_id(0);
  const int b_value = b[local_x];
  const int a_value = a[local_x];
  const uint converted = (uint)a_value;
  const uint lesser = min(converted, -converted);
  const uint converted_1 = (uint)b_value;
  const uint greater = max(min(converted_1, -converted_1), 1u);
  const uint divided = lesser / greater;
  const uint chosen = (a_value ^ b_value) < 0 ? -(divided * greater == lesser ? divided : divided + 1u) : divided;
  safe[local_x] = b_value == 0 ? 0 : (int)chosen;
  plain[local_x] = local_x / 3;
}
