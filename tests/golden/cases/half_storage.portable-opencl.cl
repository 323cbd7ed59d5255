#pragma OPENCL FP_CONTRACT OFF

static inline uint2 lc_pack_f16_x2(float4 x) {
  ushort4 halves;
  vstore_half4_rte(x, 0, (half*)&halves);
  return as_uint2(halves);
}

static inline float4 lc_unpack_f16_x2(uint2 x) {
  const ushort4 halves = as_ushort4(x);
  return vload_half4(0, (const half*)&halves);
}

__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void halve_kernel(global const uint* restrict x,
                         global uint* restrict y) {
  const int i = (int)get_local_id(0) * 4;
  const int x_at = i >> 1;
  const uint2 x_value = *(global const uint2*)(x + x_at);
  *(global uint2*)(y + x_at) = lc_pack_f16_x2(lc_unpack_f16_x2(x_value) * 0.5f);
}
