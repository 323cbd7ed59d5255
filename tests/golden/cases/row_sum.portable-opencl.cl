#pragma OPENCL FP_CONTRACT OFF

// y[n] = sum[d](x[n, d])
__attribute__((reqd_work_group_size(128, 1, 1)))
kernel void row_sum_y_kernel(global const float* restrict x,
                             global float* restrict y) {
  local float exchange[128] __attribute__((aligned(16)));
  const int local_x = (int)get_local_id(0);
  const int member = local_x & 15;
  const int n = local_x >> 4;
  float4 y_sum = (float4)(0.0f);
  const float4 x_value = *(global const float4*)(x + (member * 4 + n * 64));
  y_sum = y_sum + x_value;
  const float4 partial = y_sum;
  const float2 added = partial.s01 + partial.s23;
  exchange[local_x] = added.s0 + added.s1;
  barrier(CLK_LOCAL_MEM_FENCE);
  const int exchange_at = (local_x >> 3) * 8;
  const float exchange_value = exchange[exchange_at];
  const float exchange_value_1 = exchange[exchange_at + 1];
  const float exchange_value_2 = exchange[exchange_at + 2];
  const float exchange_value_3 = exchange[exchange_at + 3];
  const float exchange_value_4 = exchange[exchange_at + 4];
  const float exchange_value_5 = exchange[exchange_at + 5];
  const float exchange_value_6 = exchange[exchange_at + 6];
  const float exchange_value_7 = exchange[exchange_at + 7];
  barrier(CLK_LOCAL_MEM_FENCE);
  exchange[local_x] = exchange_value + exchange_value_1 + exchange_value_2 + exchange_value_3 + exchange_value_4 + exchange_value_5 + exchange_value_6 + exchange_value_7;
  barrier(CLK_LOCAL_MEM_FENCE);
  const int exchange_at_1 = n * 16 + (local_x & 7);
  const float exchange_value_8 = exchange[exchange_at_1];
  const float exchange_value_9 = exchange[exchange_at_1 + 8];
  const float y_1 = exchange_value_8 + exchange_value_9;
  if (member < 1) y[n] = y_1;
}
