// Values of the types that a target lacks.

#include <gmock/gmock.h>

#include "emulation/targets.h"
#include "ir/passes/passes.h"
#include "ir/text.h"
#include "support/named_targets.h"

namespace lanecast::emulation_test {
namespace {

using harness::agrees_with_interpreter;
using harness::pack;
using testing::HasSubstr;
using testing::Not;

class SmallFloats : public testing::TestWithParam<ScalarType> {};

// Beside each value that the type has: the midpoint to the next, and the `f32` on each side of that.
TEST_P(SmallFloats, WidenEveryValueAndRoundEveryTie) {
  const ScalarType type = GetParam();
  std::vector<std::uint64_t> smalls;
  std::vector<std::uint64_t> ties;
  for (std::uint64_t bits = 0; bits < 65536; ++bits) {
    smalls.push_back(bits);
    const double beyond_f16 = bits == 0x7bff ? 65536 : -65536;
    const double next = type == F16 && (bits & 0x7fff) == 0x7bff ? beyond_f16 : float_value(type, (bits + 1) & 0xffff);
    ties.push_back(float_bits(F32, (float_value(type, bits) + next) / 2));
  }
  const ir::Module module = harness::parse(fmt::format(R"(lcir 1
    kernel convert(small: {0}[65536], ties: u32[65536]) -> (wide: u32[65536], rounded: {0}[3, 65536])
        workgroup(64) groups(128) {{
      let i = (group_id.x * 64 + local_id.x) * 8
      let value = f32x8(small[i +: 8])
      wide[i +: 8] = select(is_nan(value), u32x8(1), bitcast(u32x8, value))
      for side in 0..3 {{
        rounded[side * 65536 + i +: 8] = {0}x8(bitcast(f32x8, ties[i +: 8] + u32(side - 1)))
      }}
    }})",
                                                       name_of(type)));
  const harness::Inputs inputs = {{pack(type, smalls), pack(U32, ties)}};
  EXPECT_TRUE(agrees_with_interpreter(module, inputs, kAsGpu));
  EXPECT_TRUE(agrees_with_interpreter(module, inputs, kMinimal));
}

TEST_P(SmallFloats, ConvertAtEveryWidth) {
  std::string body;
  int row = 0;
  for (const int lanes : {1, 2, 3, 4, 8, 16}) {
    body += fmt::format("y[{0} + i * 16 +: {1}] = {2}({3}(x[i +: {1}]) * 0.3) - abs(x[i * 16 +: {1}])\n", row++ * 32,
                        lanes, type_name(GetParam(), lanes), type_name(F32, lanes));
  }
  const ir::Module module = harness::parse(fmt::format(
      "lcir 1 kernel widths(x: {0}[32]) -> (y: {0}[192]) workgroup(2) groups(1) {{ let i = local_id.x\n{1} }}",
      name_of(GetParam()), body));
  std::vector<std::uint64_t> values = harness::edge_values(GetParam());
  values.insert(values.end(), {1, 2, 0x3ff, 0x400, 0x3555, 0xb123, 0x4321, 0xc765});
  values.resize(32, 0x3c01);
  for (const harness::Options& options : {harness::Options{}, kAsGpu, kMinimal}) {
    EXPECT_TRUE(agrees_with_interpreter(module, {{pack(GetParam(), values)}}, options));
  }
}

// Drivers like to drop a conversion that another undoes, and to compute in 16 bits between two.
TEST_P(SmallFloats, RoundJustWhereTheyAreAskedTo) {
  std::vector<std::uint64_t> values = scrambled(1024);
  for (std::uint64_t& value : values) value = float_bits(GetParam(), static_cast<double>(value % 20000) / 1000 - 10);
  const ir::Module module = harness::parse(fmt::format(R"(lcir 1
    kernel rounds(x: {0}[1024]) -> (y: f32[4, 512], z: {0}[4, 512], w: f64[512]) workgroup(64) groups(8) {{
      let i = group_id.x * 64 + local_id.x
      let a = f32(x[i])
      let b = f32(x[i + 512])
      y[i] = f32({0}(a * 0.3))
      y[512 + i] = f32({0}(a + b)) - a
      let pair = f32x2({0}x2(f32x2(a, b) * 1.7))
      y[1024 + i] = pair[0] - pair[1]
      z[i] = {0}(f32({0}(b * 0.7)) + a)
      z[512 + i] = {0}(a * 0.1)
      z[1024 + i] = {0}((b + 2048) - 2048)
      z[1536 + i] = {0}(b * 0.9)
      y[1536 + i] = f32(z[1536 + i])
      w[i] = f64(f32(f64(a) * 0.1))
    }})",
                                                       name_of(GetParam())));
  EXPECT_TRUE(agrees_with_interpreter(module, {{pack(GetParam(), values)}}));
}

TEST_P(SmallFloats, AreChosenWithoutConversion) {
  ir::Module module = harness::parse(fmt::format(R"(lcir 1
    kernel choose(x: {0}[512], flag: i32[64]) -> (y: {0}[512]) workgroup(64) groups(1) {{
      let value = f32x8(x[local_id.x * 8 +: 8])
      y[local_id.x * 8 +: 8] = {0}x8(select(flag[local_id.x] > 0, value, f32x8(0.5)))
    }})",
                                                 name_of(GetParam())));
  ir::legalise(module, named_target("h100-vulkan"));
  const std::string text = ir::print(module);
  for (const char* absent : {"f32", "u16", "pack", "shift"}) EXPECT_THAT(text, Not(HasSubstr(absent)));
}

INSTANTIATE_TEST_SUITE_P(, SmallFloats, testing::Values(F16, BF16),
                         [](const auto& test) { return type_name(test.param); });

struct IntegerCase {
  ScalarType type;
  int lanes;
};

class Integers : public testing::TestWithParam<IntegerCase> {};

// Every pair of edge values, and as many scrambled ones of every magnitude.
TEST_P(Integers, ComputeWithoutTheirType) {
  const auto [type, lanes] = GetParam();
  constexpr int kCount = 512;
  std::vector<std::uint64_t> left = scrambled(kCount, 1);
  std::vector<std::uint64_t> right = scrambled(kCount, 2);
  const std::vector<std::uint64_t> edges = harness::edge_values(type);
  for (int i = 0; i < kCount; ++i) {
    left[i] = i < 256 ? edges[i / 16] : left[i] >> i % 5 * 9;
    right[i] = i < 256 ? edges[i % 16] : right[i] >> i % 64;
  }

  const auto as = [&, count = lanes](ScalarType scalar, const std::string& value) {
    return fmt::format("{}({})", type_name(scalar, count), value);
  };
  std::vector<std::string> formulas = {"a + b",
                                       "a - b",
                                       "a * b",
                                       "-a",
                                       "~a ^ b",
                                       "abs(a)",
                                       "sign(a)",
                                       "min(a, b)",
                                       "max(a, b)",
                                       "a // b",
                                       "a % b",
                                       "a // 7",
                                       "a % 100",
                                       "a << b",
                                       "a >> b",
                                       "a << (b & 63)",
                                       "a >> (b & 63)",
                                       "popcount(a)",
                                       "clz(a)",
                                       "select(a < b, a, a & b)",
                                       as(type, "a <= b"),
                                       as(type, "a == b"),
                                       as(type, as(F32, "a")),
                                       as(type, as(F32, "b") + " * -1.5"),
                                       as(type, fmt::format("bitcast({}, {})", type_name(U32, lanes), as(F32, "a")))};
  for (const ScalarType other : {I8, U16, I32, U32, I64}) formulas.push_back(as(type, as(other, "a") + " >> 1"));
  if (lanes > 1) formulas.push_back(fmt::format("ramp(a[0], b[1], {})", lanes));

  std::string body;
  for (std::size_t row = 0; row < formulas.size(); ++row)
    body += fmt::format("y[{} + i +: {}] = {}\n", row * kCount, lanes, formulas[row]);
  const ir::Module module =
      harness::parse(fmt::format(R"(lcir 1
    kernel compute(left: {0}[512], right: {0}[512]) -> (y: {0}[{1}, 512]) workgroup(32) groups({2}) {{
      let i = (group_id.x * 32 + local_id.x) * {3}
      let a = left[i +: {3}]
      let b = right[i +: {3}]
      {4}
    }})",
                                 name_of(type), formulas.size(), kCount / 32 / lanes, lanes, body));
  EXPECT_TRUE(agrees_with_interpreter(module, {{pack(type, left), pack(type, right)}}, kMinimal));
}

INSTANTIATE_TEST_SUITE_P(, Integers,
                         testing::Values(IntegerCase{I8, 4}, IntegerCase{U8, 8}, IntegerCase{I16, 2},
                                         IntegerCase{U16, 2}, IntegerCase{I64, 1}, IntegerCase{U64, 2}),
                         [](const auto& test) { return type_name(test.param.type, test.param.lanes); });

TEST(Bitcasts, RegroupLanesOfEveryWidth) {
  std::string body;
  int row = 0;
  for (const int bytes : {2, 8, 16, 32}) {
    for (const ScalarType from : {I8, U16, U32, I64}) {
      for (const ScalarType to : {U8, I16, I32, U64}) {
        const int from_lanes = bytes * 8 / bit_width(from);
        const int to_lanes = bytes * 8 / bit_width(to);
        if (from_lanes == to_lanes || std::min(from_lanes, to_lanes) < 1 || std::max(from_lanes, to_lanes) > 16)
          continue;
        const std::string value = fmt::format("bitcast({}, {}(x[0 +: {}]) * 77)", type_name(to, to_lanes),
                                              type_name(from, from_lanes), from_lanes);
        body += fmt::format("y[{} +: {}] = {}({} >> 1)\n", 16 * row++, to_lanes, type_name(I64, to_lanes), value);
      }
    }
  }
  const ir::Module module = harness::parse(
      fmt::format("lcir 1 kernel regroup(x: i64[16]) -> (y: i64[{}]) workgroup(1) groups(1) {{ {} }}", 16 * row, body));
  for (const harness::Options& options : {harness::Options{}, kAsGpu, kMinimal}) {
    EXPECT_TRUE(agrees_with_interpreter(module, {{pack(I64, scrambled(16))}}, options));
  }
}

TEST(Variables, AreAssignedWholeAndCountPastOneWord) {
  const ir::Module module = harness::parse(R"(lcir 1
    kernel carry(x: i32[16], start: i64) -> (y: i32[16], z: i64[2]) workgroup(1) groups(1) {
      var turning = x[0 +: 16]
      var total = i64(1)
      for i in start..start + 9 step 2 {
        turning = i32x16(turning[12 +: 4], turning[0 +: 8], turning[8 +: 4] + 1)
        total = total * i + (total >> 32)
      }
      var small = i8(0)
      for j in i8(-100)..i8(100) step 9 { small = small * 3 + j }
      y[0 +: 16] = turning
      z[0] = total
      z[1] = i64(small)
    })");
  EXPECT_TRUE(agrees_with_interpreter(module, {{pack(I32, scrambled(16)), pack(I64, {0xfffffffc})}}, kMinimal));
}

TEST(Constants, ArriveInEveryType) {
  const ir::Module module = harness::parse(R"(lcir 1
    kernel constants(a: bool, b: i8, c: u16, d: f16, e: i64, f: bf16, g: u64, h: f32) -> (y: f32[8])
        workgroup(1) groups(1) {
      y[0 +: 8] = f32x8(f32(a), f32(b), f32(c), f32(d), f32(e), f32(f), f32(g), h)
    })");
  const harness::Inputs inputs = {{pack(Bool, {1}), pack(I8, {0x85}), pack(U16, {0xfffe}), pack(F16, {0xc248}),
                                   pack(I64, {0xffffff0000000001}), pack(BF16, {0x4049}),
                                   pack(U64, {0x8000008000000001}), pack(F32, {0x3fc00000})}};
  EXPECT_TRUE(agrees_with_interpreter(module, inputs));
  EXPECT_TRUE(agrees_with_interpreter(module, inputs, kMinimal));
}

TEST(Int64, ConvertsToAndFromF64WithoutInt64) {
  const ir::Module module = harness::parse(R"(lcir 1
    kernel convert(x: i64[64]) -> (y: f64[128], z: i64[128]) workgroup(64) groups(1) {
      let i = local_id.x
      y[i] = f64(x[i])
      y[64 + i] = f64(u64(x[i]))
      z[i] = i64(f64(x[i]) * 0.75)
      z[64 + i] = bitcast(i64, f64(x[i]))
    })");
  const harness::Options options = {.adjust = [](Target& target) { target.int64 = target.buffer_addresses = false; }};
  EXPECT_TRUE(agrees_with_interpreter(module, {{pack(I64, scrambled(64))}}, options));
}

}  // namespace
}  // namespace lanecast::emulation_test
