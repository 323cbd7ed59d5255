// Statements that a real driver has compiled wrongly. Each runs as the device gets it, and as NVIDIA's would.

#include <algorithm>
#include <cmath>
#include <tuple>

#include "emulation/targets.h"
#include "ir/passes/passes.h"
#include "ir/text.h"
#include "support/driver_faults.h"
#include "support/named_targets.h"

namespace lanecast::emulation_test {
namespace {

const harness::Options kAsNvidia = {.adjust = [](Target& target) {
  target.cpu = false;
  target.faults.add(nvidia_faults(target.format));
}};

struct Spoiled {
  const char* name;
  const char* statements;
};

constexpr Spoiled kDriverFaults[] = {
    {"NegatedLowestShort", "y_u32[0 +: 4] = u32x4(-x_i16[8 +: 4])  y_u32[4 +: 4] = u32x4(-x_i16[7 +: 4] > 1)"},
    {"NegatedLowestShortAlone",
     "y_u32[0] = u32(-x_i16[9])  y_u32[1] = u32(-u16(x_i16[9]))  y_u32[2] = u32(-x_i16[9] > 1)"},
    {"NegatedSaturatedShort", "y_u32[0 +: 16] = u32x16(-i16x16(x_f32[0 +: 16]))"},
    {"MagnitudeOfLowestShort", "y_u32[0 +: 4] = u32x4(u16x4(abs(x_i16[8 +: 4])) == 32768)"},
    {"RemainderOfShorts",
     "y_i16[0 +: 16] = -1 % i16x16(x_i32[0 +: 16])  y_u32[1 +: 4] = u32x4(-1 % i16x4(x_i32[1 +: 4]))"},
    {"UnalignedBytes", "y_u32[1 +: 8] = u32x8(popcount(x_i8[3 +: 8]))  y_u32[9 +: 3] = u32x3(-x_i8[9 +: 3])"},
    {"BitsOfBytesBesideDoubles", "y_u32[0] = u32(u64(f64(x_f32[5])))  y_u32[2 +: 2] = u32x2(popcount(x_i8[5 +: 2]))"},
    {"TableOfBytes",
     "constant t: u8[8] = [1, 0, 5, 7, 2, 0, 1, 3]  y_u32[0 +: 2] = u32x2(t[u64x2(t[(x_i32[2] & 3) * 2 +: 2])])"},
    {"ConstantBeforeALane", "y_i32[0 +: 3] = i32x3(i32x2(4), max(x_i32[0 +: 3], x_i32[4 +: 3])[2])"},
    {"ComputedConstantBeforeLanes", "y_i32[0 +: 4] = i32x4(i32x2(1, 2) * 3, (x_i32[0 +: 4] + 1)[1 +: 2])"},
    {"LowHalfOfConvertedFloat",
     "y_u32[0 +: 16] = u32x16(i64x16(x_f32[0 +: 16] * 0.75) & 1) * 12  y_i64[0 +: 16] = i64x16(x_f32[0 +: 16])"},
    {"ZeroTimesInfinity",
     "let v = x_f32[10 +: 4]  y_f32[0 +: 4] = v * 0.0  y_f32[4 +: 4] = fma(v, 0.0, 1.0)  y_f32[8 +: 4] = 0.0 / x_f32[0 "
     "+: 4]"},
    {"GuardedLongBesideARemainder",
     "y_i64[0] = x_i64[5] % 10  for i in 0..16 {"
     " y_u32[i] = u32((x_i64[x_i16[i] if u16(x_i16[i]) < 16] & 1) * 288230376151711744 >> 32) * 77 }"},
    {"WidenedWordsInAVariable", "var v = i64x4(x_u32[4 +: 4])  y_i64[0 +: 4] = v * 8 % 5"},
    {"GuardedLongBesideDoubles",
     "y_f32[0] = f32(sqrt(f64(x_f32[7])) / f64(x_f32[5]))  for i in 0..16 {"
     " y_u32[i] = u32((x_i64[x_i16[i] if u16(x_i16[i]) < 16] & 1) * 288230376151711744 >> 32) * 77 }"},
    {"IndicesAcrossTheSignBit",
     "let u = x_i32[0] * x_i32[0] * (x_i32[0] + 1) * (x_i32[0] + 1) & 3 | -2147483648"
     " let i = (u ^ -2147483648) * 9 + 2  y_i32[0] = x_i32[i] + x_i32[i - 2]  y_u32[i] = 1  y_u32[i - 2] = 2"},
    {"WordOfBytes",
     "y_i8[0 +: 4] = x_i8[8 +: 4] - 1  y_i8[5 +: 3] = x_i8[9 +: 3] * 3  y_i16[2 +: 2] = i16x2(y_i8[0 +: 2])"},
    {"SignOfTheMagnitudeOfNan",
     "let m = abs(x_f32[0 +: 16])  y_u32[0 +: 16] = u32x16(m >= 0.0)  y_i32[0 +: 16] = i32x16(-m < 3.0)"
     " y_i16[0 +: 16] = i16x16(is_nan(min(m, -3.0)))  var v = m[13]  y_i8[0] = i8(-0.5 < v)"
     " y_i64[0] = i64(f64(m[13]) >= 0.0)"},
    {"SignOfTheMagnitudeOfNanPlusOne",
     "let m = abs(x_f32[0 +: 16])  y_u32[0 +: 16] = u32x16(m + 1.0 > 0.0)  y_i32[0 +: 16] = i32x16(-1.0 - m < 0.0)"},
    {"ExtremesOfANegation",
     "let v = x_i32[0 +: 16]  let w = i32x16(x_i8[0 +: 16]) * 3  let n = -i32x16(x_u32[0 +: 16])"
     " y_i32[0 +: 16] = max(max(w, -v), 5 - w)  y_u32[0 +: 16] = u32x16(min(min(n, w), 9 - w))"
     " y_i16[0 +: 16] = max(max(i16x16(w), -x_i16[0 +: 16]), 3)  y_i64[0 +: 16] = i64x16(max(abs(v), w))"},
    {"HiddenNegations",
     "var zero = i32(0)  let v = x_i32[0 +: 16]  let w = i32x16(x_i8[0 +: 16]) * 3"
     " y_i32[0 +: 16] = max(max(w, zero - v), 5 - w)  y_u32[0 +: 16] = u32x16(min(min(~v + 1, w), 9 - w))"},
    {"QuotientOfConstantDoubles", "y_f32[0 +: 8] = f32x8(f64x8((ramp(0, -1, 8) & 15) - 8) / 7.0)"},
    {"IndicesFromAnExtremeOfANegation",
     "let i = max(-x_i32[4], x_i32[3] & 1) * 9 + (x_i32[2] & 3)  y_i32[0] = x_i32[i] + x_i32[i - 2]"},
    {"IndicesFromAShiftedNegation", "let i = -(-x_i32[2] >> 1) * 6  y_i32[0] = x_i32[i] + x_i32[i - 2]"},
    {"ComplementOfAComparedValue",
     "for i in 0..16 { let v = x_i32[i]  let n = -1 - v  y_i32[i] = n"
     " if v == 1 { for step in 0..(x_i8[i] & 3) + 1 { y_u32[i] = y_u32[i] * 3 + u32(n & 255) } } }"},
    {"ByteOfASum",
     "let v = bitcast(i32x4, u64x2(u16x2(x_i16[1 +: 2]))) + -757971437  if i8x4(v) < 1 { y_i32[0 +: 4] = v }"},
    {"ShiftedNegatedLongMagnitude",
     "y_i32[0 +: 16] = i32x16(-abs(i64x16(x_i32[0 +: 16])) >> 3) + i32x16(x_u32[0 +: 16])"},
    {"ShiftedNegatedMagnitude",
     "y_i32[0 +: 16] = (-abs(x_i32[0 +: 16]) >> 3) + i32x16(x_u32[0 +: 16])"
     " y_u32[0 +: 16] = u32x16(-abs(i32x16(x_i8[0 +: 16])) // 4 + x_i32[0 +: 16])"},
    {"ChosenNanBesideANumber", "y_bf16[0 +: 16] = bf16x16(max(f32x16(x_bf16[0 +: 16]), 1.0))"},
    {"ChosenSmallNanBesideANumber", "let v = x_bf16[0 +: 16]  y_bf16[0 +: 16] = select(v < 1.0, 1.0, v)"},
    {"ShiftedLongs", "y_i64[ramp(15, -1, 8)] = i64x8((i64x8(x_u32[3 +: 8]) << i32x8(1))[0 +: 2], i64x2(1), i64x4(1))"},
};

ir::Module with_every_type(const char* statements, harness::Inputs& inputs) {
  std::string read;
  std::string written;
  for (const ScalarType type : {I8, I16, I32, U32, I64, BF16, F32}) {
    read += fmt::format("x_{0}: {0}[16], ", name_of(type));
    written += fmt::format("y_{0}: {0}[16], ", name_of(type));
    inputs.values.push_back(harness::pack(type, harness::edge_values(type)));
  }
  return harness::parse(
      fmt::format("lcir 1\nkernel k({}) -> ({}) workgroup(1) groups(1) {{\n{}\n}}", read, written, statements));
}

class DriverFaults : public testing::TestWithParam<Spoiled> {};

TEST_P(DriverFaults, AreAvoided) {
  harness::Inputs inputs;
  const ir::Module module = with_every_type(GetParam().statements, inputs);
  EXPECT_TRUE(harness::agrees_with_interpreter(module, inputs));
  EXPECT_TRUE(harness::agrees_with_interpreter(module, inputs, kAsNvidia));
}

INSTANTIATE_TEST_SUITE_P(All, DriverFaults, testing::ValuesIn(kDriverFaults),
                         [](const auto& test) { return test.param.name; });

TEST(DriverFault, ZeroOverItselfIsNanWithoutFloatControls) {
  harness::Inputs inputs;
  const ir::Module module = with_every_type("let v = f32x4(x_i32[0 +: 4])  y_f32[0 +: 4] = v / v", inputs);
  EXPECT_TRUE(harness::agrees_with_interpreter(module, inputs, {.family = "minimal", .ulps = 3}));
}

TEST(DriverFault, ChoicesKeepNanWithoutFloatControls) {
  harness::Inputs inputs;
  const ir::Module module = with_every_type(R"(
    let x = x_f32[0 +: 16]  let c = f32x16(bitcast(u32x16, i64x8(1)) | 64)
    y_f32[0 +: 16] = min(c, x)  y_u32[0 +: 16] = u32x16(max(c, x))  y_i32[0 +: 16] = i32x16(select(c < x, c, x))
    y_i16[0 +: 16] = i16x16(select(x > 2.0, 2.0, x))  y_i8[0 +: 16] = i8x16(x != x) + i8x16(!(x <= 1.0)) * 2)",
                                            inputs);
  EXPECT_TRUE(harness::agrees_with_interpreter(module, inputs, kMinimal));
}

// Only some kernels show the fault, so this also checks that no mask is left to read.
TEST(DriverFault, EitherOfTwoLanesIsNotTakenForBoth) {
  const std::pair<const char*, const char*> forms[] = {
      {"let m = v != 0", "m[0] || m[1]"},
      {"var m = v == 0  m = m || v == 7", "!m[0] || !m[1]"},
      {"let m = i32x2(v != 0)", "m[0] != 0 || m[1] != 0"},
      {"let m = select(v != 0, u8x2(5), 0)", "(m[0] | m[1]) != 0"},
  };
  std::vector<std::uint64_t> bits = scrambled(256);
  for (std::uint64_t& each : bits) each >>= 63;
  const harness::Inputs inputs = {{harness::pack(U32, bits)}};
  for (const auto& [definition, either] : forms) {
    ir::Module module = harness::parse(fmt::format(R"(lcir 1
      kernel k(x: u32[256]) -> (y: u32[128]) workgroup(64) groups(1) {{
        let i = local_id.x  let v = x[i * 2 +: 2]  {}
        for step in 0..i32(x[255] & 3) + 2 {{
          let old = y[i * 2 +: 2 if boolx2(m)]
          y[i * 2 +: 2 if boolx2(m)] = old * 3 + x[step * 8 +: 2 if step != 1 && i != 0 && ({})]
        }}
      }})",
                                                   definition, either));
    EXPECT_TRUE(harness::agrees_with_interpreter(module, inputs, kAsNvidia)) << definition;
    ir::legalise(module, named_target("h100-opencl"));
    EXPECT_EQ(ir::print(module).find("mask_"), std::string::npos) << ir::print(module);
  }
}

// Only NVIDIA shows the fault, so this also checks that the extreme is of flipped bits.
TEST(DriverFault, DifferenceFromALateConstantKeepsItsSign) {
  const char* const constants[] = {"i32(bitcast(i64x2, abs(f64x2((ramp(-64, -1, 2) & 15) - 8)))[0] >> 52)",
                                   "shuffle(i32(1026), x[i] & 31, 32)"};
  const char* const extremes[] = {"max(a - b, c)", "i32(min(u32(-(b - a)), u32(c)))", "select(a - b < c, c, a - b)",
                                  "max(a - 1077, -1100)", "abs(a - b + 5)"};
  const harness::Inputs inputs = {{harness::pack(I32, scrambled(64))}};
  for (const char* constant : constants) {
    for (const char* extreme : extremes) {
      ir::Module module = harness::parse(fmt::format(R"(lcir 1
        kernel k(x: i32[64]) -> (y: i32[32]) workgroup(32) groups(1) {{
          let i = local_id.x  let a = {}  let b = x[i]  let c = x[i + 32]
          y[i] = {}
        }})",
                                                     constant, extreme));
      EXPECT_TRUE(harness::agrees_with_interpreter(module, inputs, kAsNvidia)) << extreme;
      ir::legalise(module, named_target("h100-opencl"));
      EXPECT_NE(ir::print(module).find("^ 2147483647"), std::string::npos) << ir::print(module);
    }
  }
}

// Only NVIDIA shows the fault, so this also checks that the product is worked out in words.
TEST(DriverFault, ScaledExtensionKeepsItsSign) {
  const std::pair<const char*, bool> forms[] = {
      {"y_i64[0 +: 16] = v << 31", true},
      {"y_i64[0 +: 16] = i64x16(u64x16(v) * 2147483648)", true},
      {"y_i64[0 +: 16] = -2147483648 * v", true},
      {"y_i64[0 +: 16] = (x_i64[0 +: 16] << 32 >> 32) << 31", true},
      {"var scaled = v * 65536  y_i64[0 +: 16] = scaled * 1073741824", true},
      {"for n in 0..16 { y_i64[n] = v[3] << n + 24 }", true},
      {"var by = i64(1073741824)  for n in 0..4 { y_i64[n] = by * v[3]  by = by * 2 }", true},
      {"let u = u64x16(v)  y_i64[0 +: 16] = i64x16(u * 2147483647 + u)", true},
      {"var doubled = v[3]  for n in 0..31 { doubled = doubled * 2 }  y_i64[0] = doubled", true},
      {"y_i64[0 +: 16] = v * 2654435761", false},
      {"y_i64[0 +: 16] = v * x_i64[0 +: 16]", false},
      {"y_i64[0 +: 16] = i64x16(x_u32[0 +: 16]) << 31", false},
  };
  for (const auto& [form, is_spoiled] : forms) {
    harness::Inputs inputs;
    ir::Module module = with_every_type(fmt::format("let v = i64x16(x_i32[0 +: 16] + 1)  {}", form).c_str(), inputs);
    EXPECT_TRUE(harness::agrees_with_interpreter(module, inputs, kAsNvidia)) << form;
    ir::legalise(module, named_target("h100-vulkan"));
    EXPECT_EQ(ir::print(module).find(", 32) | u64(") != std::string::npos, is_spoiled) << ir::print(module);
  }
}

// The quotient's estimate is worst for the largest dividends, and where the divisor is beside a power of two.
TEST(DriverFault, LongDivisionByReciprocalIsExact) {
  constexpr std::size_t kCount = 4096;
  std::vector<std::uint64_t> dividends = scrambled(kCount, 1);
  std::vector<std::uint64_t> divisors = scrambled(kCount, 2);
  for (std::size_t i = 0; i < kCount; ++i) {
    const std::uint64_t kind = i / 64 % 8;
    divisors[i] = kind < 3 ? (std::uint64_t{1} << i % 64) + kind - 1 : divisors[i] >> i % 64;
    const std::uint64_t last_multiple = UINT64_MAX - UINT64_MAX % std::max<std::uint64_t>(divisors[i], 1);
    const std::uint64_t choices[] = {UINT64_MAX, last_multiple, last_multiple - 1, dividends[i]};
    dividends[i] = choices[i / 512 % 4];
  }
  const harness::Inputs inputs = {{harness::pack(U64, dividends), harness::pack(U64, divisors)}};
  const ir::Module module = harness::parse(R"(lcir 1
    kernel k(a: u64[4096], b: u64[4096]) -> (q: u64[4096], r: u64[4096], by_ten: u64[4096]) workgroup(64) groups(64) {
      let i = group_id.x * 64 + local_id.x
      q[i] = a[i] // b[i]  r[i] = a[i] % b[i]  by_ten[i] = a[i] // 10
    })");
  EXPECT_TRUE(harness::agrees_with_interpreter(module, inputs, kAsNvidia));
  EXPECT_TRUE(harness::agrees_with_interpreter(module, inputs, kMinimal));
}

// The CPU drivers never get these forms, so the interpreter runs them too.
TEST(DriverFault, DoubleQuotientsRootsAndWideningsAreRoundedToNearest) {
  constexpr std::size_t kCount = 16384;
  std::vector<std::uint64_t> a = scrambled(kCount, 1);
  std::vector<std::uint64_t> b = scrambled(kCount, 2);
  std::vector<std::uint64_t> singles = scrambled(kCount, 3);
  const std::vector<std::uint64_t> edges = harness::edge_values(F64);
  for (std::size_t i = 0; i < 256; ++i) {
    std::tie(a[i], b[i]) = std::pair(edges[i / 16], edges[i % 16]);
    singles[i] = harness::edge_values(F32)[i % 16];
    // Subnormals, and significands of nearly all ones or all zeros.
    std::tie(a[256 + i], b[256 + i]) = std::pair(a[256 + i] >> (12 + i % 52), b[256 + i] >> (12 + i / 5));
    std::tie(a[512 + i], b[512 + i]) = std::pair(float_bits(F64, 4) + i / 16 - 8, float_bits(F64, 2) + i % 16 - 8);
  }
  // A subnormal quotient is rounded twice.
  for (std::size_t i = 768; i < kCount; ++i) {
    if (std::fpclassify(float_value(F64, a[i]) / float_value(F64, b[i])) == FP_SUBNORMAL) b[i] = a[i];
  }
  const harness::Inputs inputs = {{harness::pack(F64, a), harness::pack(F64, b), harness::pack(F32, singles)}};
  const ir::Module module = harness::parse(R"(lcir 1
    kernel k(a: f64[16384], b: f64[16384], s: f32[16384]) -> (q: f64[16384], r: f64[16384], w: f64[16384])
        workgroup(64) groups(256) {
      let i = group_id.x * 64 + local_id.x
      q[i] = a[i] / b[i]  r[i] = sqrt(a[i])  w[i] = f64(s[i])
    })");
  ir::Module legal = module;
  ir::legalise(legal, named_target("h100-vulkan"));
  EXPECT_TRUE(harness::same_outputs(module.plan.signature, harness::interpret(module, inputs),
                                    harness::interpret(legal, inputs)));
  EXPECT_TRUE(harness::agrees_with_interpreter(module, inputs));
}

bool is_spoiled(ir::Expr node, CodeFormat format) {
  using enum ir::Op;
  const int width = bit_width(node->type.scalar);
  const bool is_routine = node->op == NativeRem || node->op == NativeFloatToInt || node->op == Div || node->op == Sqrt;
  if (width == 64 && is_routine && format == CodeFormat::SpirV) return true;
  if (node->op == Abs && is_signed(node->type.scalar)) return true;
  if (!is_integer(node->type.scalar) || !is_lanewise(node->op)) return false;
  if (width < 32) return node->op != Cast || node->type.lanes > 1;
  const bool extends_signs = node->op == Cast && node->operands[0]->type.scalar == I32;
  return width == 64 && node->type.lanes > 1 && !extends_signs;
}

TEST(DriverFault, NvidiaIsGivenNothingThatItSpoils) {
  for (const CodeFormat format : {CodeFormat::OpenClC, CodeFormat::SpirV}) {
    for (const Spoiled& fault : kDriverFaults) {
      harness::Inputs inputs;
      ir::Module module = with_every_type(fault.statements, inputs);
      ir::legalise(module, named_target("h100", format));
      ir::for_each_node(module.kernels[0].body, [&](ir::Expr node) {
        EXPECT_FALSE(is_spoiled(node, format))
            << fault.name << " for " << api_name(format) << ": " << name_of(node->op);
      });
    }
  }
}

}  // namespace
}  // namespace lanecast::emulation_test
