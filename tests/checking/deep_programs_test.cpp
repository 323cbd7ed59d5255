// A check passes what a device computes of a deep program, and fails it once that is a little off.

#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "common/source_tree.h"
#include "driver/compiler/reference_check.h"
#include "lanecast/lanecast.h"
#include "reference/reference.h"

namespace lanecast {
namespace {

Tensor rounded(const Device& device, ScalarType type, const Shape& shape, const std::vector<float>& values) {
  std::vector<std::byte> bytes(values.size() * size_of(type));
  convert(view(values, shape), type, bytes.data());
  return {device, HostArray{type, shape, bytes.data()}};
}

/// Uniform, with a variance of 1 over how many terms each of the input's sums has.
std::vector<Argument> random_inputs(const Kernel& kernel, double (*terms_of)(const std::string&, const Shape&)) {
  std::minstd_rand engine(7);
  std::vector<float> draws(1'000'003);
  for (float& draw : draws) draw = std::uniform_real_distribution<float>(-1, 1)(engine);
  std::size_t next = 0;
  std::vector<Argument> inputs;
  for (const HostArray& layout : kernel.shapes().inputs) {
    const auto scale =
        static_cast<float>(std::sqrt(3 / terms_of(kernel.info().inputs[inputs.size()].name, layout.shape)));
    std::vector<float> values(layout.elements());
    for (float& value : values) value = scale * draws[next++ % draws.size()];
    inputs.emplace_back(rounded(kernel.device(), layout.type, layout.shape, values));
  }
  return inputs;
}

void expect_sharp_check(const Kernel& kernel, const std::vector<Argument>& inputs,
                        std::int64_t effort = frontend::kUsualEffort) {
  const Tensor output = kernel.call(inputs)[0];
  const Comparison right = driver::compare_outputs(kernel, inputs, {output}, effort)[0];
  EXPECT_EQ(right.first_wrong + right.undecided, "");
  EXPECT_GT(right.compared, effort == frontend::kUsualEffort ? right.elements / 2 : 0);

  const bool is_half = kernel.shapes().inputs[0].type == ScalarType::F16;
  std::vector<float> values(output.elements());
  const Tensor on_host = output.to(Device("host"));
  convert({output.type(), output.shape(), on_host.host_data()}, ScalarType::F32, values.data());
  for (float& value : values) value *= is_half ? 1.1F : 1.01F;
  const Tensor off = rounded(kernel.device(), output.type(), output.shape(), values);
  const Comparison wrong = driver::compare_outputs(kernel, inputs, {off}, effort)[0];
  EXPECT_GT(wrong.wrong, wrong.compared / 4) << wrong.first_wrong;
}

class DeepProgram : public testing::TestWithParam<ScalarType> {
 protected:
  static void check(const std::string& name, const std::map<std::string, std::int64_t>& sizes,
                    std::int64_t effort = frontend::kUsualEffort) {
    const Kernel kernel = load_file(LANECAST_SOURCE_DIR "/tests/checking/deep_programs.lc")
                              .kernel(name, {.device = Device("vulkan"), .sizes = sizes, .types = {{"T", GetParam()}}});
    expect_sharp_check(kernel,
                       random_inputs(kernel,
                                     [](const std::string& input, const Shape& shape) {
                                       return input.starts_with('w') ? static_cast<double>(shape.back()) : 1.0;
                                     }),
                       effort);
  }
};

TEST_P(DeepProgram, TenLayers) { check("mlp", {{"M", 16}, {"D", 256}}); }
TEST_P(DeepProgram, TransformerBlock) { check("transformer", {{"M", 32}, {"D", 128}}); }
TEST_P(DeepProgram, FiftyPowerIterations) { check("power", {{"D", 128}}); }
TEST_P(DeepProgram, FiftyPowerIterationsInStages) { check("power", {{"D", 128}}, 50'000); }
TEST_P(DeepProgram, FiftyPowerIterationsOfASpike) { check("power_of_a_spike", {{"D", 128}}); }

/// All its layers, on a small image. The host runs it, as a driver for a CPU would compile for minutes.
TEST_P(DeepProgram, ResNet50) {
  std::string source = source_text("examples/resnet50/resnet50.lc");
  const std::string full = "224, 224";
  source.replace(source.find(full), full.size(), "32, 32");
  const Kernel kernel = compile(source, {.device = Device("host"), .sizes = {{"B", 1}}, .types = {{"T", GetParam()}}});
  expect_sharp_check(kernel, random_inputs(kernel, [](const std::string& input, const Shape& shape) {
                       if (input == "image") return 1.0;
                       if (input.find("bias") != std::string::npos) return 100.0;
                       const std::int64_t side = shape.size() > 2 ? shape[shape.size() - 2] : 1;
                       return static_cast<double>(side * side * shape.back());
                     }));
}

INSTANTIATE_TEST_SUITE_P(Types, DeepProgram, testing::Values(ScalarType::F32, ScalarType::F16),
                         [](const auto& type) { return std::string(name_of(type.param)); });

}  // namespace
}  // namespace lanecast
