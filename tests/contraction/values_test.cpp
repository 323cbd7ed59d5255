// Tiled schedules give the reference's values.

#include <algorithm>
#include <cmath>
#include <limits>

#include "contraction/cases.h"

namespace lanecast::contraction_tests {
namespace {

using schedule_tests::agrees_with_reference;
using schedule_tests::random_inputs;

Sizes conv_sizes(int side, int channels, int window, int stride) {
  return {{"N", 2}, {"H", side}, {"W", side + 1}, {"C", channels}, {"K", 24}, {"R", window}, {"stride", stride}};
}
Sizes upconv_sizes(int window, int stride) {
  return {{"N", 2}, {"H", 3}, {"W", 4}, {"C", 8}, {"K", 12}, {"R", window}, {"stride", stride}};
}
Sizes attention_sizes(int queries, int keys, int depth, int values) {
  return {{"B", 1}, {"S", queries}, {"L", keys}, {"D", depth}, {"E", values}};
}
Sizes causal_sizes(int window) { return {{"B", 1}, {"S", 260}, {"H", 1}, {"D", 16}, {"window", window}}; }

const std::vector<Case> kPlainCases = {
    {"matmul", kF32, product_sizes(37, 45, 50)},
    {"matmul", ScalarType::I32, product_sizes(20, 24, 36), {"M", "K", "N"}},
    {"transposed", kF32, product_sizes(40, 1100, 20)},
    {"shortest", kF32, product_sizes(33, 21, 32)},
    {"best_step", kF32, product_sizes(20, 37, 24)},
    {"reaches", kF32, product_sizes(20, 19, 17)},
    {"triangular", kF32, product_sizes(24, 24, 24)},
    {"conv_planes", kF32, {{"N", 2}, {"C", 3}, {"H", 5}, {"W", 6}, {"K", 12}}},
    {"bilinear", kF32, product_sizes(19, 20, 21)},
    {"by_label", kF32, {{"N", 70}, {"D", 20}, {"K", 11}}},
    {"experts", kF32, {{"M", 150}, {"K", 64}, {"N", 24}, {"E", 16}}},
    {"experts", kF32, {{"M", 9}, {"K", 64}, {"N", 24}, {"E", 16}}, {"M"}},
    {"joined_experts", kF32, {{"M", 150}, {"K", 64}, {"N", 24}, {"E", 16}}},
    {"experts_gradient", kF32, {{"M", 300}, {"K", 32}, {"N", 24}, {"E", 3}}},
    {"scattered", kF32, product_sizes(19, 20, 21), {"M", "K"}},
    {"toeplitz", kF32, {{"M", 9}, {"N", 40}}},
    {"padded", kF32, {{"B", 3}, {"S", 20}, {"L", 70}, {"D", 8}}, {"L"}},
    {"upconv", kF32, upconv_sizes(3, 2)},
    {"shuffled", kF32, {{"N", 12}}},
    {"attention", kF32, attention_sizes(20, 70, 12, 20)},
    {"causal", kF32, causal_sizes(70)},
    {"nearest", kF32, {{"N", 50}, {"K", 90}, {"D", 33}}},
};

const std::vector<Case> kMatrixCases = {
    {"linear", kF16, product_sizes(70, 72, 64)},
    {"linear", kBF16, product_sizes(20, 43, 30), {"M", "K"}},
    {"matmul", kF16, product_sizes(33, 75, 53)},
    {"batched", kF16, {{"B", 2}, {"M", 24}, {"K", 20}, {"N", 16}}},
    {"bytes", kF32, product_sizes(20, 140, 24)},
    {"quantised", kF32, product_sizes(9, 64, 16)},
    {"gathered", kF16, {{"V", 7}, {"M", 20}, {"K", 32}, {"N", 16}}},
    {"conv", kF16, conv_sizes(5, 16, 3, 2)},
    {"conv", kF16, conv_sizes(7, 3, 5, 2)},
    {"conv_planes", kF16, {{"N", 2}, {"C", 8}, {"H", 5}, {"W", 6}, {"K", 12}}},
    {"mixed", kBF16, product_sizes(20, 140, 24)},
    {"mixed", kF16, product_sizes(33, 131, 17), {"M"}},
    {"doubles", kF32, product_sizes(35, 37, 22)},
    {"nibbles", kF32, product_sizes(9, 128, 24)},
    {"scaled_operands", kBF16, product_sizes(20, 40, 24)},
    {"scaled_terms", kBF16, product_sizes(20, 40, 24), {"M", "K"}},
    {"scaled_blocks", kBF16, product_sizes(9, 128, 24)},
    {"by_label", kF16, {{"N", 70}, {"D", 20}, {"K", 11}}, {"N"}},
    {"experts", kF16, {{"M", 12}, {"K", 32}, {"N", 16}, {"E", 3}}},
    {"experts", kBF16, {{"M", 20}, {"K", 128}, {"N", 40}, {"E", 5}}, {"M", "E"}},
    {"experts_gradient", kF16, {{"M", 40}, {"K", 16}, {"N", 16}, {"E", 2}}, {"M"}},
    {"zero_points", kF32, product_sizes(20, 140, 24)},
    {"nested_taps", kF16, product_sizes(20, 16, 24)},
    {"retention", kF16, {{"S", 70}, {"D", 16}}},
    {"padded", kF16, {{"B", 2}, {"S", 20}, {"L", 72}, {"D", 16}}},
    {"kept_layer", kF16, product_sizes(20, 72, 24)},
    {"two_layers", kBF16, product_sizes(16, 24, 128)},
    {"two_layers", kF16, product_sizes(9, 17, 131)},
    {"upconv", kF16, upconv_sizes(4, 3)},
    {"upconv", kF16, upconv_sizes(5, 2), {"N", "H", "W"}},
    {"nibbles", kF32, product_sizes(3, 256, 40), {"M", "N"}},
    {"bilinear", kF16, product_sizes(40, 32, 130), {"M", "N"}},
    {"doubles", kF32, product_sizes(17, 16, 24), {"M", "K", "N"}},
    {"two_layers", kBF16, product_sizes(10, 16, 136), {"M", "N"}},
    {"grouped", kBF16, {{"H", 8}, {"G", 2}, {"L", 70}, {"D", 64}}, {"L"}},
    {"grouped", kF16, {{"H", 4}, {"G", 2}, {"L", 33}, {"D", 64}}, {"H", "G", "L"}},
    {"grouped", kF16, {{"H", 6}, {"G", 2}, {"L", 260}, {"D", 64}}},
    {"weighted", kBF16, {{"S", 20}, {"L", 136}, {"D", 16}, {"E", 16}}},
    {"attention_gradient", kF16, attention_sizes(130, 136, 16, 16)},
    {"attention", kF16, attention_sizes(20, 150, 40, 24)},
    {"attention", kBF16, attention_sizes(17, 70, 16, 136), {"S", "L"}},
    {"causal", kF16, causal_sizes(1000)},
    {"masked", kF16, {{"S", 20}, {"L", 72}, {"D", 16}, {"E", 16}}},
    {"zeroed", kF16, {{"S", 20}, {"L", 20}, {"D", 16}, {"E", 16}}},
    {"looked_up", kF16, {{"V", 10}, {"M", 70}, {"K", 32}, {"N", 16}}},
    {"planes_gradient", kF16, {{"N", 8}, {"C", 8}, {"H", 3}, {"W", 5}, {"K", 12}}},
    {"doubled", kF16, {{"N", 8}, {"H", 3}, {"W", 2}, {"C", 24}, {"K", 16}}},
    {"best_match", kF16, {{"M", 40}, {"N", 300}, {"D", 32}}},
    {"log_sum_exp", kF16, {{"M", 40}, {"N", 110}, {"D", 40}}},
};

void expect_right_on_devices(const std::vector<Case>& cases, bool needs_matrices) {
  for (const Case& given : cases) {
    const frontend::Program program = program_of(given);
    const harness::Inputs inputs = random_inputs(program, given.sizes);
    for (const auto& device : harness::devices()) {
      // Without matrix units these take the same route as the plain cases, so a few are enough.
      const bool is_sample = &given == &cases.front() || &given == &cases.back();
      if (needs_matrices && device->target().matrix_shapes.empty() && !is_sample) continue;
      // A CPU's driver takes many seconds to compile a tile of matrices.
      if (needs_matrices && device->target().cpu && (&given - cases.data()) % 2 == 1 && !is_sample) continue;
      EXPECT_TRUE(agrees_with_reference(program, inputs, run_on(device, program, inputs)))
          << given << " on " << device->target().name;
    }
  }
}

TEST(Contraction, PlainTilesAreRightOnEveryDevice) { expect_right_on_devices(kPlainCases, false); }
TEST(Contraction, NarrowOperandsAreRightOnEveryDevice) { expect_right_on_devices(kMatrixCases, true); }

TEST(Contraction, PlainTilesAreRightOnSmallAndLargeTargets) {
  for (const char* target : {"minimal-vulkan", "h100-opencl"}) {
    for (const Case& given : kPlainCases) {
      EXPECT_TRUE(is_right_when_interpreted(given, small(named_target(target)))) << given << " for " << target;
    }
  }
}

TEST(Contraction, PlainTilesOfWideElementsAreRight) {
  constexpr ScalarType kF64 = ScalarType::F64;
  const Target target = small(named_target("h100-vulkan"));
  for (const Case& given :
       {Case{"matmul", kF64, product_sizes(70, 37, 132)}, Case{"linear", kF64, product_sizes(64, 24, 35)},
        Case{"nearest", kF64, {{"N", 50}, {"K", 90}, {"D", 33}}}})
    EXPECT_TRUE(is_right_when_interpreted(given, target)) << given;
}

TEST(Contraction, MatrixTilesAreRightOnEveryKindOfUnit) {
  for (const Target& target : {named_target("h100-opencl"), named_target("h100-vulkan"), unknown_layout_target()}) {
    for (const Case& given : kMatrixCases) {
      EXPECT_TRUE(is_right_when_interpreted(given, small(target))) << given << " for " << target.name;
    }
  }
}

TEST(Contraction, BoxesAndTurnsAreRight) {
  std::vector<Case> cases = {
      {"batched", kF16, {{"B", 11}, {"M", 70}, {"K", 136}, {"N", 24}}},
      {"linear", kBF16, product_sizes(200, 264, 136), {"M", "N"}},
      {"transposed", kF16, product_sizes(16, 8264, 16)},
      {"bytes", kF32, product_sizes(20, 144, 24)},
      {"causal", kF16, {{"B", 3}, {"S", 260}, {"H", 1}, {"D", 16}, {"window", 100}}},
  };
  cases.insert(cases.end(), kMatrixCases.begin(), kMatrixCases.end());
  const Target target = small(named_target("h100-opencl"));
  int with_boxes = 0;
  int with_turns = 0;
  for (const Case& given : cases) {
    schedule::Choices choices;
    for (const schedule::Knob& knob : schedule_tests::schedule_on_deep_stack(program_of(given), target).knobs) {
      with_boxes += knob.name.ends_with("boxes") ? 1 : 0;
      with_turns += knob.name.ends_with("turns") ? 1 : 0;
      if (knob.name.ends_with("boxes") || knob.name.ends_with("turns")) choices[knob.name] = 1;
      if (knob.name.ends_with("together")) choices[knob.name] = 2;
    }
    if (choices.empty()) continue;
    EXPECT_TRUE(is_right_when_interpreted(given, target, choices)) << given;
    for (const auto& device : harness::devices()) {
      if (!device->target().box_copies) continue;
      const frontend::Program program = program_of(given);
      const harness::Inputs inputs = random_inputs(program, given.sizes);
      EXPECT_TRUE(agrees_with_reference(program, inputs, run_on(device, program, inputs, choices))) << given;
    }
  }
  EXPECT_GE(with_boxes, 30);
  EXPECT_GE(with_turns, 2);
}

TEST(Contraction, ScatteredResultsAreStagedAndRight) {
  const Case given = {"upconv_planes", kF16, {{"N", 2}, {"C", 8}, {"H", 3}, {"W", 4}, {"K", 12}}};
  const Target target = small(named_target("h100-vulkan"));
  const std::vector<schedule::Knob> knobs = schedule_tests::schedule_on_deep_stack(program_of(given), target).knobs;
  const auto staged = std::ranges::find_if(knobs, [](const auto& knob) { return knob.name.ends_with("staged"); });
  ASSERT_NE(staged, knobs.end());
  for (const int value : {0, 1}) EXPECT_TRUE(is_right_when_interpreted(given, target, {{staged->name, value}}));
}

TEST(Contraction, EveryKnobValueIsRight) {
  const std::vector<Case> cases = {
      {"matmul", kF32, product_sizes(21, 35, 20)},           {"linear", kF16, product_sizes(20, 136, 40)},
      {"attention", kF32, attention_sizes(17, 70, 12, 8)},   {"attention", kF16, attention_sizes(17, 136, 16, 16)},
      {"nearest", kF32, {{"N", 32}, {"K", 130}, {"D", 32}}},
  };
  for (const char* name : {"h100-opencl", "h100-vulkan", "cpu-opencl"}) {
    const Target target = small(named_target(name));
    for (const Case& given : cases) {
      if (given.type == kF32 ? target.format == CodeFormat::SpirV : target.cpu) continue;
      expect_every_knob_value_right(given, target);
    }
  }
}

// In one running sum, 0.1 × 1 would be off by more than 1e-4, and lavapipe would end the loop early.
TEST(Contraction, LongSumsKeepTheirAccuracy) {
  constexpr int kDepth = 70000;
  constexpr int kSide = 8;
  const frontend::Program program = program_of({"matmul", kF32, product_sizes(kSide, kDepth, kSide)});
  const harness::Inputs inputs = {{harness::bytes_of(std::vector<float>(kSide * kDepth, 0.1F)),
                                   harness::bytes_of(std::vector<float>(kSide * kDepth, 1))}};
  for (const auto& device : harness::devices()) {
    for (const float sum : harness::elements_of<float>(run_on(device, program, inputs, {{"c.slices", 1}})[0])) {
      ASSERT_NEAR(sum, 0.1 * kDepth, 0.1 * kDepth * 1e-4) << device->target().name;
    }
  }
}

// The mask rules out the last value for all rows but the last, and yet 0 × inf is NaN in every one of them.
TEST(Contraction, MaskedKeysStillSpreadSpecialValues) {
  const frontend::Program program = program_of({"causal", kF32, causal_sizes(1000)});
  harness::Inputs inputs = random_inputs(program, {});
  std::vector<float> values = harness::elements_of<float>(inputs.values[2]);
  values.back() = std::numeric_limits<float>::infinity();
  inputs.values[2] = harness::bytes_of(values);
  for (const auto& device : harness::devices()) {
    const std::vector<float> output = harness::elements_of<float>(run_on(device, program, inputs)[0]);
    EXPECT_TRUE(std::isfinite(output[14])) << device->target().name;
    EXPECT_TRUE(std::isnan(output[15])) << device->target().name;
    EXPECT_TRUE(std::isinf(output.back())) << device->target().name;
  }
}

// Row 0 has a NaN score, row 1 an infinite one, row 2 only the last key, and row 3 none.
TEST(Contraction, SpecialScoresGiveWhatTheFormulaGives) {
  constexpr int kKeys = 200;
  constexpr int kWidth = 16;
  const frontend::Program program = program_of({"masked", kF16, {{"S", 16}, {"L", kKeys}, {"D", 16}, {"E", kWidth}}});
  harness::Inputs inputs = random_inputs(program, {});
  std::vector<float> bias(16 * kKeys, 1);
  bias[5] = std::numeric_limits<float>::quiet_NaN();
  bias[kKeys + 100] = std::numeric_limits<float>::infinity();
  std::fill_n(bias.begin() + 2 * kKeys, kKeys - 1, -1);
  inputs.values[3] = harness::bytes_of(bias);
  const double last_value = float_value(kF16, harness::bits_at(kF16, inputs.values[2], (kKeys - 1) * kWidth));
  for (const auto& device : harness::devices()) {
    for (const int slices : {1, 2}) {
      SCOPED_TRACE(device->target().name + " in " + std::to_string(slices));
      const auto output = harness::elements_of<float>(run_on(device, program, inputs, {{"o.slices", slices}})[0]);
      for (const int row : {0, 1, 3}) EXPECT_TRUE(std::isnan(output[row * kWidth])) << row;
      EXPECT_NEAR(output[2 * kWidth], last_value, 1e-5);
      EXPECT_TRUE(std::isfinite(output[4 * kWidth]));
    }
  }
}

}  // namespace
}  // namespace lanecast::contraction_tests
