#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void widen_kernel(global const uint* restrict a,
                         global const uint* restrict b,
                         global float* restrict y) {
  const int i = (int)get_local_id(0) * 2;
  const int at = i >> 1;
  const uint a_value = a[at];
  const uint2 t = (uint2)(a_value, a_value >> 16u);
  const uint2 t_1 = t & 0x7fffu;
  const uint2 t_2 = t_1 << 13u;
  const uint2 t_3 = select(select(t_2 | 0x7f800000u, t_2 + 0x38000000u, t_1 < 31744u), as_uint2(convert_float2(convert_int2(t_1)) * 5.9604645e-08f), t_1 < 1024u);
  const uint b_value = b[at];
  *(global float2*)(y + i) = as_float2(t_3 | ((t & 0x8000u) << 16u)) + as_float2(((uint2)(b_value, b_value >> 16u) & 0xffffu) << 16u);
}
