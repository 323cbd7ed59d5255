#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(128, 1, 1)))
kernel void row_sum_y_kernel(global const float* restrict x,
                             global float* restrict y) {
  local float board[128] __attribute__((aligned(16)));
  const int local_x = (int)get_local_id(0);
  const int member = local_x & 15;
  const int n = local_x >> 4;
  float4 sum = (float4)(0.0f);
  const float4 x_value = *(global const float4*)(x + (member * 4 + n * 64));
  sum = sum + x_value;
  const float4 partial = sum;
  const float2 t = partial.s01 + partial.s23;
  board[local_x] = t.s0 + t.s1;
  barrier(CLK_LOCAL_MEM_FENCE);
  const int at = (local_x >> 3) * 8;
  const float board_value = board[at];
  const float board_value_1 = board[at + 1];
  const float board_value_2 = board[at + 2];
  const float board_value_3 = board[at + 3];
  const float board_value_4 = board[at + 4];
  const float board_value_5 = board[at + 5];
  const float board_value_6 = board[at + 6];
  const float board_value_7 = board[at + 7];
  barrier(CLK_LOCAL_MEM_FENCE);
  board[local_x] = board_value + board_value_1 + board_value_2 + board_value_3 + board_value_4 + board_value_5 + board_value_6 + board_value_7;
  barrier(CLK_LOCAL_MEM_FENCE);
  const int at_1 = n * 16 + (local_x & 7);
  const float board_value_8 = board[at_1];
  const float board_value_9 = board[at_1 + 8];
  const float reduced = board_value_8 + board_value_9;
  if (member < 1) y[n] = reduced;
}
