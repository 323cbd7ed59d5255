// What must hold of the order of results, in the layouts that only GPUs get. The IR's interpreter also finds races.

#include <algorithm>
#include <numeric>

#include "schedule/programs.h"
#include "support/named_targets.h"

namespace lanecast::schedule_tests {
namespace {

constexpr const char* kSorts = R"(
  kernel whole<T>(x: T[M, N]) -> (y: T[M, N], at: i64[M, N]) { y[i, j] = sort[j](x[i, j]); at[i, j] = argsort[j](x[i, j]) }
  kernel ends<T>(x: T[M, N]) -> (at: i64[M, 5], top: T[M]) {
    order[i, j] = argsort[j](x[i, j]); at[i, r < 5] = order[i, r]
    sorted[i, j] = sort[j](x[i, j]); top[i] = sorted[i, N - 1]
  })";

void expect_sorted(const char* kernel, ScalarType type, const char* target, bool is_dynamic,
                   const std::vector<std::pair<int, int>>& shapes) {
  for (const auto& [rows, length] : shapes) {
    const Sizes sizes = {{"M", rows}, {"N", length}};
    const frontend::Program program = program_of(kSorts, is_dynamic ? Sizes() : sizes, kernel, type);
    const harness::Inputs inputs = random_inputs(program, sizes);
    const ir::Module module = schedule_on_deep_stack(program, named_target(target)).module;
    EXPECT_TRUE(agrees_with_reference(program, inputs, harness::interpret(module, inputs)))
        << kernel << " of " << name_of(type) << "[" << rows << ", " << length << "] for " << target;
  }
}

TEST(Sort, RowsOfEveryLengthAreSortedStably) {
  expect_sorted("whole", ScalarType::F32, "h100-opencl", false,
                {{0, 5}, {3, 0}, {4, 1}, {9, 2}, {9, 7}, {9, 16}, {70, 17}, {3, 64}, {2, 1000}, {1, 4100}});
  expect_sorted("whole", ScalarType::F64, "h100-vulkan", false, {{5, 3}, {3, 300}});
  expect_sorted("whole", ScalarType::I16, "minimal-vulkan", false, {{5, 13}, {2, 1024}, {2, 2500}});
}

TEST(Sort, DynamicRowsShareTilesOrSpanThem) {
  expect_sorted("whole", ScalarType::BF16, "minimal-vulkan", true, {{3, 0}, {700, 3}, {3, 600}, {2, 1025}});
}

TEST(Sort, AFewRanksAreSelected) {
  expect_sorted("ends", ScalarType::U8, "h100-opencl", false, {{3, 9}, {2, 5000}});
  expect_sorted("ends", ScalarType::F16, "minimal-vulkan", true, {{2, 5}, {1, 5000}});
}

TEST(Sort, WorkGrowsNoFasterThanTheLength) {
  const auto operations_for_each = [](const char* kernel, std::int64_t length) {
    const frontend::Program program = program_of(kSorts, {{"M", 1}, {"N", length}}, kernel);
    double operations = 0;
    const ir::Module module = schedule_on_deep_stack(program, named_target("h100-opencl")).module;
    for (const Launch& launch : module.plan.variants[0].launches)
      operations += static_cast<double>(launch.operations.evaluate({}));
    return operations / static_cast<double>(length);
  };
  EXPECT_LT(operations_for_each("whole", 1 << 28), 1.1 * operations_for_each("whole", 1 << 16));
  EXPECT_LT(operations_for_each("ends", 1 << 24), operations_for_each("whole", 1 << 24) / 8);
}

TEST(Scan, SumsOfWeightsNeverFallAndZerosChangeNothing) {
  constexpr int kLength = 80000;
  const frontend::Program program =
      program_of("kernel k(x: f32[N]) -> (y: f32[N]) { y[i] = cumsum[i](x[i]) }", {{"N", kLength}});
  std::vector<float> weights = harness::elements_of<float>(random_inputs(program, {}).values[0]);
  for (float& weight : weights) weight = weight < 0 ? 0 : weight * weight * weight * weight * weight;
  const ir::Module module =
      schedule_on_deep_stack(program, named_target("h100-opencl"), {.choices = {{"y.steps", 2}}}).module;
  ASSERT_GT(module.kernels.size(), 1U);
  const auto sums = harness::elements_of<float>(harness::interpret(module, {{harness::bytes_of(weights)}})[0]);
  for (int n = 1; n < kLength; ++n) ASSERT_TRUE(weights[n] == 0 ? sums[n] == sums[n - 1] : sums[n] >= sums[n - 1]) << n;
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  EXPECT_NEAR(sums.back(), total, 1e-4 * total);
}

}  // namespace
}  // namespace lanecast::schedule_tests
