#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void widen_kernel(global const uint* restrict a,
                         global const uint* restrict b,
                         global float* restrict y) {
  const int i = (int)get_local_id(0) * 2;
  const int a_at = i >> 1;
  const uint a_value = a[a_at];
  const uint2 lanes = (uint2)(a_value, a_value >> 16u);
  const uint2 kept_bits = lanes & 0x7fffu;
  const uint2 shifted = kept_bits << 13u;
  const uint2 chosen = select(select(shifted | 0x7f800000u, shifted + 0x38000000u, kept_bits < 31744u), as_uint2(convert_float2(convert_int2(kept_bits)) * 5.9604645e-08f), kept_bits < 1024u);
  const uint b_value = b[a_at];
  *(global float2*)(y + i) = as_float2(chosen | ((lanes & 0x8000u) << 16u)) + as_float2(((uint2)(b_value, b_value >> 16u) & 0xffffu) << 16u);
}
