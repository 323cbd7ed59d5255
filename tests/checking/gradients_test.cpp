// Gradients on a device, through the public calls.

#include <gmock/gmock.h>

#include <cmath>
#include <vector>

#include "driver/compiler/reference_check.h"
#include "lanecast/lanecast.h"

namespace lanecast {
namespace {

using Floats = std::vector<float>;
using testing::ElementsAre;

TEST(Vjp, TakesTheOutputsGradientsAndGivesTheInputs) {
  const Kernel kernel = compile("kernel k<T>(x: T[N], by: f32 = 3) -> (y: T[N]) { y[i] = by * x[i] * x[i] }",
                                {.device = Device("vulkan"), .dynamic = {"N"}});
  const Floats x = {1, 2};
  const Floats dy = {10, 100};
  const std::vector<Tensor> gradients = kernel.vjp().call({x, {}, dy});
  EXPECT_THAT(gradients[0].to_vector<float>(), ElementsAre(60, 1200));
  EXPECT_THAT(gradients[1].to_vector<float>(), ElementsAre(410));
  const Floats ones = {1, 1};
  EXPECT_THAT(kernel.vjp().vjp().call({x, {}, dy, ones, 0})[0].to_vector<float>(), ElementsAre(60, 600));
}

TEST(Vjp, NeedsFloatsAndSource) {
  using testing::HasSubstr;
  using testing::ThrowsMessage;
  const auto of_integers = [] { compile("kernel k(x: f32) -> (y: i32) { y = i32(x) }").vjp(); };
  EXPECT_THAT(of_integers, ThrowsMessage<Error>(HasSubstr("has no float output")));
  const auto of_ir = [] { load_file(LANECAST_SOURCE_DIR "/examples/vector_condition.lcir").kernel().vjp(); };
  EXPECT_THAT(of_ir, ThrowsMessage<Error>(HasSubstr("needs the source")));
}

TEST(Training, ALargeBatchIsCheckedInStages) {
  const char* const source = R"(kernel k(x: f32[M, N], w: f32[N, N], gain: f32) -> (dw: f32[N, N]) {
      z[m, n] = sum[k](x[m, k] * w[n, k]) * gain
      y[m, k] = sum[n](tanh(z[m, n]) * w[n, k])
      dw = grad(sum[m, k](y[m, k] * y[m, k]), w) })";
  const Kernel kernel = compile(source, {.device = Device("vulkan"), .dynamic = {"M"}});
  Floats x(std::size_t{2048} * 128);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = static_cast<float>(i * i % 1009) / 999 - 0.4F;
  const Floats w(x.rbegin(), x.rbegin() + std::ptrdiff_t{128} * 128);
  const std::vector<Argument> inputs = {view(x, {2048, 128}), view(w, {128, 128}), 0.1};
  const auto compare = [&](double gain) {
    constexpr std::int64_t kLittleEffort = 2'000'000;
    return driver::compare_outputs(kernel, inputs, kernel.call({inputs[0], inputs[1], gain}), kLittleEffort)[0];
  };
  const Comparison right = compare(0.1);
  EXPECT_TRUE(right.passed()) << right.first_wrong << right.undecided;
  EXPECT_GT(compare(0.101).wrong, 0);
}

TEST(Training, TheExamplesLossFallsAndItsStepPassesACheck) {
  const Device device("vulkan");
  const Kernel step = load_file(LANECAST_SOURCE_DIR "/examples/train.lc").kernel({}, {.device = device});
  std::vector<Argument> inputs;
  for (const Shape& shape : {Shape{32, 2}, Shape{32}, Shape{2, 32}}) {
    Floats values(shape.size() == 2 ? 64 : 32);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<float>(i * i + inputs.size()));
    inputs.emplace_back(Tensor(device, view(values, shape)));
  }
  inputs.emplace_back(0);
  for (const Comparison& found : compare_with_reference(step, inputs, step.call(inputs)))
    EXPECT_TRUE(found.passed()) << found.first_wrong << found.undecided;
  Floats losses;
  for (int seed = 0; seed < 400; ++seed) {
    const std::vector<Tensor> outputs = step.call(inputs);
    inputs = {outputs[0], outputs[1], outputs[2], seed};
    losses.push_back(outputs[3].to_vector<float>()[0]);
  }
  EXPECT_GT(losses.front(), 0.6);
  EXPECT_LT(losses.back(), 0.2);
}

}  // namespace
}  // namespace lanecast
