#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void count_kernel(global const float* restrict x,
                         global const uchar* restrict given,
                         global int* restrict n,
                         global uchar* restrict flags) {
  const int i = (int)get_local_id(0) * 4;
  const float4 x_value = *(global const float4*)(x + i);
  const int4 positive = x_value > 0.0f;
  *(global int4*)(n + i) = select((int4)(0), (int4)(1), positive);
  const uchar4 given_value = as_uchar4(*(global const uint*)(given + i));
  *(global uchar4*)(flags + i) = select((uchar4)(0), (uchar4)(1), convert_char4(positive) & (given_value == (uchar)0));
}
