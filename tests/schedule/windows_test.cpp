// Windows share their work among neighbouring points, whatever their size, their edges and the image's.

#include <fmt/core.h>

#include "ir/text.h"
#include "schedule/programs.h"
#include "support/named_targets.h"

namespace lanecast::schedule_tests {
namespace {

std::string window(const std::string& type, const std::string& value) {
  return fmt::format(R"(fn near(p, n) = clamp(p - 4, 0, n - 1)
    kernel k(x: {0}[H, W, C], w: f32[R, R]) -> (y: {0}[H, W, C]) {{ y[i, j, c] = {0}({1}) }})",
                     type, value);
}

const std::vector<std::string> kBoxes = {
    window("u8", "sum[r < R, s < R](x[near(i + r, H), near(j + s, W), c]) // (R * R)"),
    window("u8", "max[s < R, r < R](x[i + r - 4, j + s - 4, c] ?? 0)"),
    window("f32", "mean[r < R, s < R](abs(x[(i + r) % H, (j + s) % W, c]))"),
    window("f32", "sum[r < R, s](w[0, s] * (x[i + r, j + s, c] ?? 1))"),
};
const std::vector<std::string> kWeighted = {
    window("f32", "sum[r, s](w[r, s] * x[near(i + r, H), near(j + s, W), c])"),
    window("f16", "sum[r, s](w[r, s] * (x[i - r, j - s, c] ?? 0))"),
    // These are not shifts.
    window("f32", "sum[r < R, s < R](x[near(i + 2 * r, H), near(j + 2 * s, W), c] * (r != s))"),
};

double operations_per_point(const std::string& text, std::int64_t width) {
  const Sizes sizes = {{"H", 1024}, {"W", 1024}, {"C", 3}, {"R", width}};
  const ir::Module module = schedule_on_deep_stack(program_of(text, sizes), named_target("h100-vulkan")).module;
  double operations = 0;
  for (const Launch& launch : module.plan.variants[0].launches)
    operations += static_cast<double>(launch.operations.evaluate({}));
  return operations / (1024 * 1024 * 3);
}

TEST(Windows, ABoxTakesWorkInProportionToItsSide) {
  for (const std::string& text : kBoxes) EXPECT_LT(operations_per_point(text, 31), 31 * 31 / 3) << text;
}

TEST(Windows, AreRight) {
  Target target = as_gpu(named_target("h100-vulkan"));
  target.hardware.resident_threads = 64;
  const std::vector<Sizes> shapes = {{{"H", 21}, {"W", 24}, {"C", 3}, {"R", 9}},
                                     {{"H", 7}, {"W", 17}, {"C", 1}, {"R", 10}},
                                     {{"H", 23}, {"W", 18}, {"C", 4}, {"R", 3}}};
  for (const std::vector<std::string>* texts : {&kBoxes, &kWeighted}) {
    for (const std::string& text : *texts) {
      for (const Sizes& sizes : shapes) {
        for (const Sizes& fixed : {sizes, Sizes{{"C", sizes.at("C")}}}) {
          const frontend::Program program = program_of(text, fixed);
          const harness::Inputs inputs = random_inputs(program, sizes);
          const ir::Module module = schedule_on_deep_stack(program, target).module;
          EXPECT_TRUE(agrees_with_reference(program, inputs, harness::interpret(module, inputs))) << text;
        }
      }
    }
  }
}

TEST(Windows, LongOnesAreRightAlongEveryAxis) {
  Target target = as_gpu(named_target("h100-vulkan"));
  target.hardware.resident_threads = 16;
  for (const char* sample : {"x[i, clamp(j + t - 30, 0, W - 1)]", "x[i, (j + t) % W]", "x[i + t - 7, j] ?? 2",
                             "x[min(i + t, H - 1), j]", "x[i, j + 3 * t - 50] ?? 0"}) {
    const std::string text = fmt::format(
        "kernel k(x: f32[H, W], tap: f32[70]) -> (y: f32[H, W]) {{ y[i, j] = sum[t](tap[t] * ({})) }}", sample);
    const Sizes sizes = {{"H", 19}, {"W", 84}};
    for (const Sizes& fixed : {sizes, Sizes()}) {
      const frontend::Program program = program_of(text, fixed);
      const harness::Inputs inputs = random_inputs(program, sizes);
      const ir::Module module = schedule_on_deep_stack(program, target).module;
      EXPECT_TRUE(agrees_with_reference(program, inputs, harness::interpret(module, inputs))) << sample;
    }
  }
}

TEST(Windows, AFewPointsOfALongSumSlideInSegments) {
  Target target = as_gpu(named_target("h100-vulkan"));
  target.hardware.resident_threads = 256;
  const std::vector<std::pair<std::string, Sizes>> cases = {
      {"kernel k(x: f32[N], T: size) -> (y: f32[T]) { y[t] = sum[i < N - T](x[i] * x[i + t]) }",
       {{"N", 9001}, {"T", 20}}},
      {R"(kernel k(x: f16[H, W, C], g: f16[H, W, C]) -> (y: f32[3, 5, C]) {
            y[r, s, c] = sum[i, j](g[i, j, c] * (x[i + r - 1, j + s - 2, c] ?? 0)) })",
       {{"H", 90}, {"W", 28}, {"C", 4}}}};
  for (const auto& [text, sizes] : cases) {
    const frontend::Program program = program_of(text, sizes);
    const harness::Inputs inputs = random_inputs(program, {});
    const ir::Module module = schedule_on_deep_stack(program, target).module;
    EXPECT_EQ(module.kernels.size(), 2U) << text;
    EXPECT_NE(ir::print(module).find("block"), std::string::npos) << text;
    EXPECT_TRUE(agrees_with_reference(program, inputs, harness::interpret(module, inputs))) << text;
  }
}

TEST(Windows, RowsShareTheirLoadsWhateverTheHeight) {
  const auto loads = [](std::int64_t height) {
    const frontend::Program program = program_of(R"(kernel k(x: f32[H + 4, W], H: size) -> (y: f32[H, W]) {
      y[i, j] = sum[r < 5](x[i + r, j]) })",
                                                 {{"H", height}, {"W", 8192}});
    const std::string text =
        ir::print(schedule_on_deep_stack(program, named_target("h100-vulkan"), {.choices = {{"y.copies", 4}}}).module);
    std::size_t count = 0;
    for (std::size_t at = text.find("x["); at != std::string::npos; at = text.find("x[", at + 1)) ++count;
    return count;
  };
  EXPECT_GT(loads(8192), 0U);
  EXPECT_EQ(loads(8191), loads(8192));
}

}  // namespace
}  // namespace lanecast::schedule_tests
