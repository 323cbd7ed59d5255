// Quantised weights that are computed two at a time, in 16 bits, are the numbers that `f32` gives.

#include <fmt/core.h>

#include <random>

#include "contraction/cases.h"
#include "ir/passes/passes.h"
#include "ir/text.h"
#include "support/matrix_units.h"
#include "support/platform/deep_stack.h"

namespace lanecast::contraction_tests {
namespace {

constexpr int kDepth = 1024;

struct Format {
  const char* packed;
  const char* whole;
};

constexpr Format kFormats[] = {
    {"u8[N, K // 32, 16]", "(q[n, k // 32, k % 16] >> 4 * (k % 32 // 16) & 15) - 8"},
    {"u8[N, K // 2]", "(q[n, k // 2] >> 4 * (k % 2) & 15) - zero[n, k // 32]"},
    {"u32[K, N // 8]", "i32(q[k, n // 8] >> u32(4 * (n % 8)) & 15) - 7"},
    {"u32[N, K // 8]", "i32(q[n, k // 8] >> u32(3 * (k % 8)) & 7)"},
    {"i8[N, K]", "q[n, k]"},
};

frontend::Program product_of(const Format& format, ScalarType type, bool is_rounded, int rows) {
  const std::string text = fmt::format(
      R"(kernel k<T>(x: T[M, K], scale: T[N, K // 32], zero: u8[N, K // 32], q: {}) -> (y: f32[M, N]) {{
           w[n, k < K] = {}(({}) * scale[n, k // 32])
           y[m, n] = sum[k](x[m, k] * w[n, k])
         }})",
      format.packed, is_rounded ? "T" : "", format.whole);
  return schedule_tests::program_of(text, product_sizes(rows, kDepth, 256), "k", type);
}

/// Each row picks one weight of each column, so that no sum hides its error. Some `f16` scales are subnormal.
harness::Inputs picking_inputs(const frontend::Program& program, ScalarType type, int rows) {
  harness::Inputs inputs = schedule_tests::random_inputs(program, {});
  std::mt19937 random(rows);
  std::vector<std::uint16_t> x(static_cast<std::size_t>(rows) * kDepth);
  for (int row = 0; row < rows; ++row) x[row * kDepth + row * 37 % kDepth] = float_bits(type, 1);
  inputs.values[0] = harness::bytes_of(x);
  std::vector<std::uint16_t> scales = harness::elements_of<std::uint16_t>(inputs.values[1]);
  for (std::uint16_t& scale : scales)
    scale = (random() & 0x8000) | (type == kF16 ? random() % 0x5000 : 0x3000 + random() % 0x1800);
  inputs.values[1] = harness::bytes_of(scales);
  for (const int input : {2, 3}) {
    for (std::byte& byte : inputs.values[input]) byte = static_cast<std::byte>(random());
  }
  return inputs;
}

void expect_right_in_pairs(const Format& format, const Target& target, ScalarType type, bool is_rounded, int rows) {
  SCOPED_TRACE(
      fmt::format("{} as {} for {}, rounded: {}, {} rows", format.whole, name_of(type), target.name, is_rounded, rows));
  const frontend::Program program = product_of(format, type, is_rounded, rows);
  const harness::Inputs inputs = picking_inputs(program, type, rows);
  ir::Module module = schedule_tests::schedule_on_deep_stack(program, target).module;
  run_on_deep_stack([&] { ir::legalise(module, target); });
  EXPECT_EQ(ir::print(module).find("mul_sub_") != std::string::npos, computes_in_pairs(target, type));
  EXPECT_TRUE(schedule_tests::agrees_with_reference(program, inputs, harness::interpret(module, inputs)));
}

TEST(Pairs, GiveEveryWeightInEveryPacking) {
  for (const Format& format : kFormats) {
    expect_right_in_pairs(format, small(named_target("h100-vulkan")), kF16, false, 16);
    expect_right_in_pairs(format, small(named_target("h100-opencl")), kBF16, false, 9);
    expect_right_in_pairs(format, small(named_target("h100-opencl")), kF16, true, 1);
  }
}

TEST(Pairs, ServeTilesInSharedMemoryAndStayAwayFromOtherTargets) {
  expect_right_in_pairs(kFormats[0], small(named_target("h100-opencl")), kF16, false, 40);
  expect_right_in_pairs(kFormats[1], small(named_target("h100-vulkan")), kBF16, true, 4);
}

TEST(Pairs, OneRowOfRoundedWeightsGoesToTheUnits) {
  const std::string text = R"(kernel k(x: f16[K], q: u8[N, K // 2], scale: f16[N]) -> (y: f32[N]) {
    y[n] = sum[k](x[k] * f16((q[n, k // 2] >> 4 * (k % 2) & 15) * scale[n])) })";
  const frontend::Program program = schedule_tests::program_of(text, {{"K", 288}, {"N", 260}});
  const harness::Inputs inputs = schedule_tests::random_inputs(program, {});
  const ir::Module module = schedule_tests::schedule_on_deep_stack(program, small(named_target("h100-vulkan"))).module;
  EXPECT_FALSE(module.kernels[0].matrices.empty());
  EXPECT_TRUE(schedule_tests::agrees_with_reference(program, inputs, harness::interpret(module, inputs)));
}

TEST(Pairs, AreRightOnEveryDevice) {
  for (const auto& device : harness::devices()) {
    for (const Format& format : std::span(kFormats).first(device->target().cpu ? 1 : std::size(kFormats))) {
      for (const ScalarType type : {kF16, kBF16}) {
        const frontend::Program program = product_of(format, type, false, 16);
        const harness::Inputs inputs = picking_inputs(program, type, 16);
        EXPECT_TRUE(schedule_tests::agrees_with_reference(program, inputs, run_on(device, program, inputs)))
            << format.whole << " on " << device->target().name;
      }
    }
  }
}

constexpr const char* kPackedInWords = R"(lcir 1
kernel square(x: u32[32, 4]) -> (y: f32[32, 8]) workgroup(32) groups(1) {{
  matrix a: left f16[16, 16] team(32)
  matrix b: right f16[16, 16] team(32)
  matrix sum: accumulator f32[16, 16] team(32)
  let words = x[local_id.x * 4 +: 4]
  let cells = unpack_f16(words)
  matrix_pack(a, {0})
  matrix_pack(b, {0})
  matrix_multiply(sum, a, b)
  matrix_unpack(sum) -> (c0: f32, c1: f32, c2: f32, c3: f32, c4: f32, c5: f32, c6: f32, c7: f32)
  y[local_id.x * 8 +: 8] = f32x8(c0, c1, c2, c3, c4, c5, c6, c7)
}})";

TEST(Pairs, AMatrixTakesWordsAsItTakesTheirCells) {
  const auto parsed = [](const char* operands) {
    return harness::parse(fmt::format(fmt::runtime(kPackedInWords), operands));
  };
  std::vector<std::uint16_t> halves;
  for (int n = 0; n < 256; ++n) halves.push_back(float_bits(kF16, n % 23 - 9));
  const harness::Inputs inputs = {{harness::bytes_of(halves)}};
  const std::vector<harness::Bytes> expected = harness::interpret(
      parsed("cells[0], cells[1], cells[2], cells[3], cells[4], cells[5], cells[6], cells[7]"), inputs);
  for (const char* name : {"h100-opencl", "h100-vulkan", "rdna3-vulkan"}) {
    ir::Module module = parsed("words[0], words[1], words[2], words[3]");
    const Target target = named_target(name);
    EXPECT_EQ(harness::compile(parsed("words[0], words[1], words[2], words[3]"), target).kernels.size(), 1U) << name;
    ir::legalise(module, target);
    EXPECT_TRUE(harness::interpret(module, inputs) == expected) << name;
  }
  EXPECT_THROW(parsed("words[0], words[1], words[2], cells[0]"), Error);
}

}  // namespace
}  // namespace lanecast::contraction_tests
