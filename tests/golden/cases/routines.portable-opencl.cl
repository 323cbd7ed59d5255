#pragma OPENCL FP_CONTRACT OFF

static inline __attribute__((always_inline)) float4 lc_exp_float4(float4 a) {
  const int4 added = as_int4(as_uint4(as_int4(mad(a, (float4)(1.442695f), (float4)(12582912.0f)))) - 0x4b400000u);
  const float4 converted = convert_float4(added);
  const float4 fused = mad(converted, (float4)(-1.4286068e-06f), mad(converted, (float4)(-0.69314575f), a));
  const int4 recast = as_int4(mad(fused * fused, mad(mad(mad(mad((float4)(0.001394124f), fused, (float4)(0.008366844f)), fused, (float4)(0.04166635f)), fused, (float4)(0.1666654f)), fused, (float4)(0.5f)), fused) + 1.0f);
  return select(select(a + INFINITY, as_float4(as_int4(as_uint4(recast) + as_uint4(added << 23))), a < 88.72284f), (float4)(0.0f), a < -87.33655f);
}

static inline __attribute__((always_inline)) float lc_sin_float(float a) {
  const int recast = as_int(mad(a, 0.63661975f, 12582912.0f));
  const int added = (int)((uint)recast - 0x4b400000u);
  int quarters = added;
  const float converted = (float)added;
  const float converted_1 = (float)((int)((uint)recast - 0x4b3ffe00u) & -1024);
  const float subtracted = converted - converted_1;
  float reduced = mad(converted, -5.390303e-15f, mad(subtracted, -6.0765615e-11f, mad(converted_1, -6.0765615e-11f, mad(subtracted, 4.454516e-06f, mad(converted_1, 4.454516e-06f, mad(subtracted, -1.5708008f, mad(converted_1, -1.5708008f, a)))))));
  const float magnitude = fabs(a);
  const bool holds = magnitude >= 1048576.0f;
  if (holds) {
    const int recast_1 = as_int(a);
    const int kept_bits = (recast_1 >> 23) & 255;
    const int kept_bits_1 = recast_1 & 8388607;
    const int chosen = kept_bits == 0 ? kept_bits_1 : kept_bits_1 | 8388608;
    const int greater = max(max(kept_bits, 1) - 122, 0);
    const int left_over = greater % 14;
    const int kept_bits_2 = (chosen << left_over) & 16383;
    const int divided = greater / 14;
    const bool holds_1 = (divided & 1) != 0;
    const bool holds_2 = (divided & 2) != 0;
    const bool holds_3 = (divided & 4) != 0;
    const bool holds_4 = (divided & 8) != 0;
    const int chosen_1 = holds_4 ? 1055 : 629;
    const int chosen_2 = holds_3 ? 3510 : chosen_1;
    const int chosen_3 = holds_4 ? 6460 : 1045;
    const int chosen_4 = holds_3 ? 13620 : chosen_3;
    const int chosen_5 = holds_2 ? chosen_2 : chosen_4;
    const int chosen_6 = holds_4 ? 4324 : 2687;
    const int chosen_7 = holds_3 ? 14192 : chosen_6;
    const int chosen_8 = holds_4 ? 2646 : 14649;
    const int chosen_9 = holds_3 ? 8007 : chosen_8;
    const int chosen_10 = holds_2 ? chosen_7 : chosen_9;
    const int chosen_11 = holds_1 ? chosen_5 : chosen_10;
    const int kept_bits_3 = (chosen >> (14 - left_over)) & 16383;
    const int chosen_12 = holds_2 ? (holds_3 ? 2646 : 8007) : chosen_7;
    const int chosen_13 = holds_1 ? chosen_12 : chosen_5;
    const int shifted = chosen >> (28 - left_over);
    const int added_1 = kept_bits_2 * chosen_11 + kept_bits_3 * chosen_13 + shifted * (holds_1 ? (holds_2 ? (holds_3 ? 6460 : 13620) : chosen_2) : chosen_12);
    const int shifted_1 = (added_1 + 8192) >> 14;
    const int chosen_14 = holds_4 ? 3510 : 6198;
    const int chosen_15 = holds_3 ? chosen_1 : chosen_14;
    const int chosen_16 = holds_2 ? chosen_4 : chosen_15;
    const int chosen_17 = holds_1 ? chosen_10 : chosen_16;
    const int added_2 = shifted_1 + kept_bits_2 * chosen_17 + kept_bits_3 * chosen_11 + shifted * chosen_13;
    const int shifted_2 = (added_2 + 8192) >> 14;
    const int chosen_18 = holds_3 ? chosen_6 : holds_4 ? 14192 : 10430;
    const int chosen_19 = holds_2 ? chosen_9 : chosen_18;
    const int chosen_20 = holds_1 ? chosen_16 : chosen_19;
    const int added_3 = shifted_2 + kept_bits_2 * chosen_20 + kept_bits_3 * chosen_17 + shifted * chosen_11;
    const int shifted_3 = (added_3 + 8192) >> 14;
    const int chosen_21 = holds_3 ? chosen_3 : holds_4 ? 13620 : 0;
    const int chosen_22 = holds_2 ? chosen_15 : chosen_21;
    const int chosen_23 = holds_1 ? chosen_19 : chosen_22;
    const int added_4 = shifted_3 + kept_bits_2 * chosen_23 + kept_bits_3 * chosen_20 + shifted * chosen_17;
    const int shifted_4 = (added_4 + 8192) >> 14;
    const int chosen_24 = holds_2 ? chosen_18 : holds_3 ? chosen_8 : holds_4 ? 8007 : 0;
    const int chosen_25 = holds_1 ? chosen_22 : chosen_24;
    const int added_5 = shifted_4 + kept_bits_2 * chosen_25 + kept_bits_3 * chosen_23 + shifted * chosen_20;
    const int shifted_5 = (added_5 + 8192) >> 14;
    const int added_6 = shifted_5 + kept_bits_2 * (holds_1 ? chosen_24 : holds_2 ? chosen_21 : holds_3 ? chosen_14 : holds_4 ? 629 : 0) + kept_bits_3 * chosen_25;
    const int added_7 = added_6 + shifted * chosen_23;
    const int extreme = a < 0.0f ? -added_7 : added_7;
    const float added_8 = ((float)(added_1 - shifted_1 * 16384) + 0.0f) * 6.1035156e-05f + (float)(added_2 - shifted_2 * 16384);
    const float added_9 = (added_8 * 6.1035156e-05f + (float)(added_3 - shifted_3 * 16384)) * 6.1035156e-05f + (float)(added_4 - shifted_4 * 16384);
    const int recast_2 = as_int((added_9 * 6.1035156e-05f + (float)(added_5 - shifted_5 * 16384)) * 6.1035156e-05f * 1.5707964f);
    const float extreme_1 = magnitude < INFINITY ? as_float(recast_2 ^ (recast_1 & INT_MIN)) : as_float(0x7fc00000u);
    quarters = holds ? extreme : quarters;
    reduced = holds ? extreme_1 : reduced;
  }
  const int quarters_1 = quarters;
  const float reduced_1 = reduced;
  const float multiplied = reduced_1 * reduced_1;
  const float chosen_26 = (quarters_1 & 1) != 0 ? mad(multiplied, mad(mad(mad(2.426136e-05f, multiplied, -0.0013885209f), multiplied, 0.041666567f), multiplied, -0.5f), 1.0f) : mad(reduced_1 * multiplied, mad(mad(-0.00019415117f, multiplied, 0.008331327f), multiplied, -0.1666664f), reduced_1);
  return (quarters_1 & 2) != 0 ? -chosen_26 : chosen_26;
}

__attribute__((reqd_work_group_size(1, 1, 1)))
kernel void routines_kernel(global const float* restrict x,
                            global float* restrict y) {
  const float4 x_value = *(global const float4*)x;
  *(global float4*)y = lc_exp_float4(x_value);
  const float4 x_value_1 = *(global const float4*)(x + 4);
  *(global float4*)(y + 4) = lc_exp_float4(x_value_1);
  const float x_value_2 = x[0];
  y[8] = lc_sin_float(x_value_2);
}
