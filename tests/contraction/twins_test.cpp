// Products that share an operand, and weighted sums that share their scores, are one launch.

#include <algorithm>

#include "contraction/cases.h"

namespace lanecast::contraction_tests {
namespace {

const std::vector<std::pair<Case, int>> kTwins = {
    {{"gated", ScalarType::F16, {{"M", 70}, {"K", 136}, {"N", 200}}}, 1},
    {{"gated", ScalarType::BF16, {{"M", 9}, {"K", 72}, {"N", 301}}}, 1},
    {{"gated", ScalarType::F16, {{"M", 16}, {"K", 8264}, {"N", 16}}}, 1},
    {{"gated", ScalarType::F16, {{"M", 40}, {"K", 64}, {"N", 48}}, {"M", "N"}}, 1},
    {{"two_inputs", ScalarType::F16, {{"M", 130}, {"K", 80}, {"N", 72}}}, 1},
    {{"causal_backward", ScalarType::F16, {{"B", 2}, {"S", 270}, {"D", 16}}}, 2},
    {{"two_values", ScalarType::F16, {{"S", 70}, {"L", 140}, {"D", 16}}}, 1},
    {{"halves", ScalarType::F16, {{"M", 70}, {"K", 72}, {"N", 40}}}, 1},
};

int launches_on_matrix_units(const ir::Module& module) {
  return static_cast<int>(std::ranges::count_if(module.plan.variants[0].launches, [&](const Launch& launch) {
    return !module.kernels[launch.kernel].matrices.empty();
  }));
}

TEST(Twins, AreOneLaunchAndRight) {
  for (const char* name : {"h100-opencl", "h100-vulkan", "rdna3-vulkan"}) {
    const Target target = small(named_target(name));
    for (const auto& [given, launches] : kTwins) {
      const ir::Module module = schedule_tests::schedule_on_deep_stack(program_of(given), target).module;
      if (given.type == ScalarType::F16) {
        EXPECT_EQ(launches_on_matrix_units(module), launches) << given << " on " << name;
      }
      EXPECT_TRUE(is_right_when_interpreted(given, target)) << given << " on " << name;
    }
  }
}

TEST(Twins, AreRightInSlicesAndInBoxes) {
  const Target target = small(named_target("h100-opencl"));
  EXPECT_TRUE(is_right_when_interpreted(kTwins[0].first, target, {{"y.slices", 2}, {"y.boxes", 1}}));
  EXPECT_TRUE(is_right_when_interpreted(kTwins[5].first, target, {{"dv.slices", 2}, {"dv.boxes", 1}}));
}

TEST(Twins, AreRightOnEveryDevice) {
  for (const auto& device : harness::devices()) {
    for (const auto& [given, launches] : kTwins) {
      // A CPU's driver takes up to a minute to compile each large tile of matrices.
      if (device->target().cpu && &given != &kTwins[2].first && &given != &kTwins[6].first) continue;
      const frontend::Program program = program_of(given);
      const harness::Inputs inputs = schedule_tests::random_inputs(program, given.sizes);
      EXPECT_TRUE(schedule_tests::agrees_with_reference(program, inputs, run_on(device, program, inputs))) << given;
    }
  }
}

}  // namespace
}  // namespace lanecast::contraction_tests
