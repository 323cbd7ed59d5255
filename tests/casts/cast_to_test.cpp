#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <iterator>
#include <string>
#include <vector>

#include "codegen_opencl/opencl.h"
#include "codegen_spirv/spirv.h"
#include "common/source_tree.h"
#include "harness/harness.h"
#include "ir/passes/lower.h"
#include "ir/verify.h"
#include "support/named_targets.h"

namespace lanecast {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

ir::Module original_fault() { return harness::parse(source_text("examples/vector_condition.lcir")); }

int occurrences(const std::string& text, const std::string& word) {
  int count = 0;
  for (std::size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

TEST(OriginalFault, ClangRejectsTheNaiveSpelling) {
  const char* naive = R"(
    kernel void naive(global const uint4* flag, global const int4* a, global const int4* b, global float4* y) {
      y[0] = select(-y[0], y[0], flag[0] && (a[0] == b[0]));
    })";
  EXPECT_THAT([&] { codegen_opencl::validate(naive, named_target("portable-opencl")); },
              ThrowsMessage<Error>(HasSubstr("vector types")));
}

TEST(OriginalFault, TheVerifierRejectsItUntilCastToHasRun) {
  const Target target = named_target("portable-opencl");
  ir::Module module = original_fault();
  ir::predicate_lanes(module, target);
  EXPECT_THROW(ir::verify_legal(module, target), Error);
  ir::cast_to(module, target);
  EXPECT_NO_THROW(ir::verify_legal(module, target));
}

TEST(OriginalFault, BothBackEndsGiveTheRightValues) {
  // A flag of 1 has no top bit, and one of 2^31 has nothing else.
  constexpr std::uint32_t kFlags[] = {0, 1, 0x80000000, 0x10000, 0xffffffff};
  std::vector<std::uint32_t> flag;
  std::vector<std::int32_t> a, b;
  std::vector<float> x, chosen, guarded;
  for (int i = 0; i < 256; ++i) {
    flag.push_back(kFlags[i % 5]);
    a.push_back(i % 3 - 1);
    b.push_back(i % 7 % 3 - 1);
    x.push_back(static_cast<float>(i + 1));
    const bool holds = flag[i] != 0 && a[i] == b[i];
    chosen.push_back(holds ? x[i] : -x[i]);
    guarded.push_back(holds ? x[i] * 2 : 0);
  }
  const harness::Inputs inputs{
      {harness::bytes_of(flag), harness::bytes_of(a), harness::bytes_of(b), harness::bytes_of(x)}};
  for (const auto& device : harness::devices()) {
    const Executable executable = harness::compile(original_fault(), device->target());
    harness::validate(executable, device->target());
    const std::vector<harness::Bytes> outputs = harness::run(device, executable, inputs);
    EXPECT_EQ(harness::elements_of<float>(outputs[0]), chosen) << device->record().label();
    EXPECT_EQ(harness::elements_of<float>(outputs[1]), guarded) << device->record().label();
  }
}

struct Count {
  const char* name;
  /// Statements over vectors `p` and `q` of each type: `p_u32`, `q_f64`.
  const char* statements;
  int opencl;
  int spirv;
};

constexpr Count kCounts[] = {
    {"FloatArithmetic", "y_f32[0 +: 4] = p_f32 * q_f32 + 1", 0, 0},
    {"UnsignedArithmetic", "y_u32[0 +: 4] = p_u32 * q_u32 + (p_u32 >> 3)", 0, 0},
    {"NarrowArithmetic", "y_u8[0 +: 4] = p_u8 * q_u8 + 1", 0, 0},
    {"SignedArithmeticThatCannotWrap", "y_i32[0 +: 4] = (p_i32 & 255) * (q_i32 >> 20) - 7", 0, 0},
    {"CastToTheSameType", "y_f32[0 +: 4] = f32x4(f32x4(p_f32) + q_f32)", 0, 0},
    {"TheOriginalFault", "y_f32[0 +: 4] = select(p_u32 && p_i32 == q_i32, p_f32, q_f32)", 0, 0},
    {"PerLaneIf", "var r = p_f32  if p_u32 || !q_i32 { r = q_f32 }  y_f32[0 +: 4] = r", 0, 0},
    {"ScalarCondition", "y_f64[0 +: 4] = select(p_u8[0], p_f64, q_f64)", 0, 0},
    {"ScalarAmongMasks", "y_f64[0 +: 4] = select(boolx4(p_u8[0] < 3) && p_i64, p_f64, q_f64)", 0, 0},
    {"ConstantOfAnotherType", "y_u8[0 +: 4] = select(p_u8 < i32x4(100), p_u8, q_u8)", 0, 0},
    {"SignedAgainstUnsigned", "y_f32[0 +: 4] = select(p_i32 < p_u32, p_f32, q_f32)", 1, 1},
    {"WideConditionOnNarrowValues", "y_u8[0 +: 4] = select(p_i64, p_u8, q_u8)", 1, 0},
    {"LogicStaysInItsProducersWidth", "y_f32[0 +: 4] = select(p_i64 && q_i64 || p_f64 < q_f64, p_f32, q_f32)", 1, 0},
    {"LogicTakesItsUsersWidth", "y_f32[0 +: 4] = select(p_u8 && p_f32 < q_f32, p_f32, q_f32)", 1, 0},
    {"ThreeWidths", "y_f32[0 +: 4] = select(p_u8 && p_i64, p_f32, q_f32)", 2, 0},
    {"ANameCostsNothing", "let m = p_u8 && p_i64  y_f64[0 +: 4] = select(m, p_f64, q_f64)", 1, 0},
    {"OneConversionServesTwoSelects",
     "let m = p_u8 < q_u8  y_f32[0 +: 4] = select(m, p_f32, q_f32)  y_u32[0 +: 4] = select(m, p_u32, q_u32)", 1, 0},
    {"MaskCarriedRoundALoop",
     "var m = boolx4(false)  for k in 0..p_i32[0] & 7 { m = m != (p_f64 < f64x4(f64(k))) }"
     "y_f64[0 +: 4] = select(m, p_f64, q_f64)",
     0, 1},
};

class Conversions : public testing::TestWithParam<Count> {};

TEST_P(Conversions, AreOnlyThoseThatAreNeeded) {
  std::string inputs, outputs, loads;
  for (const char* type : {"u8", "u32", "i32", "i64", "f32", "f64"}) {
    inputs += fmt::format("x_{0}: {0}[16], ", type);
    outputs += fmt::format("y_{0}: {0}[4], ", type);
    loads += fmt::format("let p_{0} = x_{0}[0 +: 4]  let q_{0} = x_{0}[4 +: 4]\n", type);
  }
  const ir::Module module =
      harness::parse(fmt::format("lcir 1\nkernel k({}) -> ({}) workgroup(1) groups(1) {{\n{}{}\n}}", inputs, outputs,
                                 loads, GetParam().statements));

  const std::string opencl = harness::compile(module, named_target("cpu-opencl")).kernels[0].code;
  EXPECT_EQ(occurrences(opencl, "convert_") + occurrences(opencl, "as_"), GetParam().opencl) << opencl;

  const std::string spirv =
      codegen_spirv::disassemble(harness::compile(module, named_target("portable-vulkan")).kernels[0].code);
  int conversions = 0;
  for (const char* op : {"OpSConvert", "OpUConvert", "OpFConvert", "OpConvertS", "OpConvertF", "OpBitcast"}) {
    conversions += occurrences(spirv, op);
  }
  EXPECT_EQ(conversions, GetParam().spirv) << spirv;
}

INSTANTIATE_TEST_SUITE_P(All, Conversions, testing::ValuesIn(kCounts),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace lanecast
