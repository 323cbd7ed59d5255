#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(4, 1, 1)))
kernel void sum_kernel(global const float* restrict c,
                       global const float* restrict d,
                       global float* restrict y,
                       global const uint* restrict packed_inputs,
                       uint a_start,
                       uint b_start) {
  const int i = (int)get_local_id(0);
  const uint converted = (uint)i;
  const float packed_inputs_bits = as_float(packed_inputs[converted + a_start]);
  const float packed_inputs_bits_1 = as_float(packed_inputs[converted + b_start]);
  const float c_value = c[i];
  const float d_value = d[i];
  y[i] = packed_inputs_bits + packed_inputs_bits_1 + c_value + d_value;
}

#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(64, 1, 1)))
kernel void copy_words_kernel(global const uint* restrict source,
                              global uint* restrict target,
                              uint source_start,
                              uint target_start,
                              uint count) {
  for (uint i = (uint)(((int)(get_group_id(0) + get_global_offset(0) / 64) * 64 + (int)get_local_id(0)) * 4); i < count; i += 0xffff00u) {
    const uint4 source_value = *(global const uint4*)(source + (source_start + i));
    *(global uint4*)(target + (target_start + i)) = source_value;
  }
}
