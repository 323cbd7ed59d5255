// Where a result must be rounded exactly once, or exactly twice, on every driver.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "harness/harness.h"
#include "support/named_targets.h"

namespace lanecast::test {
namespace {

/// The one output must be `expected` in the interpreter and on each device, as its own target and a portable one.
template <typename Input, typename Output>
void expect_result(const std::string& kernel, const std::vector<Input>& x, const std::vector<Output>& expected) {
  const ir::Module module = harness::parse("lcir 1 " + kernel);
  const harness::Inputs inputs = {{harness::bytes_of(x)}};
  EXPECT_TRUE(
      harness::same_outputs(module.plan.signature, {harness::bytes_of(expected)}, harness::interpret(module, inputs)));
  EXPECT_TRUE(harness::agrees_with_interpreter(module, inputs));
  EXPECT_TRUE(harness::agrees_with_interpreter(module, inputs, {.family = "portable"}));
}

TEST(Rounding, NoDriverFusesAProductWithASum) {
  for (const char* type : {"f32", "f64"}) {
    const std::string kernel = fmt::format(R"(kernel k(x: f64[8]) -> (y: f64[9]) {{
      let a = {0}x4(x[0 +: 4])  let b = {0}x4(x[4 +: 4])
      y[0 +: 4] = f64x4(a * b - b * a)
      y[4 +: 4] = f64x4(a * a + -(a * a))
      y[8] = f64({0}(x[0]) * {0}(x[1]) - {0}(x[6]) * {0}(x[7])) }})",
                                           type);
    expect_result<double, double>(kernel, {0.1, 0.7, 1.3, 1e10 / 3, 0.3, 1.1, 0.7, 0.1}, std::vector<double>(9));
  }
}

TEST(Rounding, DoublesGoToSixteenBitsAtOnce) {
  const std::string kernel = "kernel k(x: f64[4]) -> (y: f32[4]) {{ y[0 +: 4] = f32x4({}x4(x[0 +: 4])) }}";
  expect_result<double, float>(fmt::format(fmt::runtime(kernel), "f16"),
                               {1 + 0x1p-11 + 0x1p-40, -2049.0000001, 65519.999999, 0x1p-25 + 0x1p-70},
                               {1 + 0x1p-10F, -2050, 65504, 0x1p-24F});
  expect_result<double, float>(fmt::format(fmt::runtime(kernel), "bf16"),
                               {1 + 0x1p-8 + 0x1p-50, 1 + 0x3p-8 - 0x1p-50, 1e300, NAN},
                               {1 + 0x1p-7F, 1 + 0x1p-7F, INFINITY, NAN});
}

TEST(Rounding, IntegersGoToBfloatAtOnce) {
  const std::string kernel = R"(kernel k(x: i64[4]) -> (y: f32[4]) {
    y[0 +: 2] = f32x2(bf16x2(x[0 +: 2]))  y[2 +: 2] = f32x2(bf16x2(i32x2(x[2 +: 2]))) })";
  expect_result<std::int64_t, float>(kernel, {(std::int64_t{257} << 50) + 1, INT64_MIN, -(257 << 22) - 1, 257},
                                     {0x102p50F, -0x1p63F, -0x102p22F, 256});
}

TEST(Rounding, AZeroThatOnlyTheDriverFindsKeepsANan) {
  const std::string kernel = R"(kernel k(x: f32[4]) -> (y: f32[16]) {
    let v = x[0 +: 4]
    y[0 +: 4] = v * f32x4(ramp(0, 1, 4) % 2)
    for i in 0..4 unroll 4 { y[4 + i] = fma(f32(i % 2), x[i], 1.0) }
    var scale = 0.0
    for i in 0..4 unroll 4 { y[8 + i] = x[2] * scale  scale = scale + 1.0 }
    y[12 +: 4] = f32x4(0.0, 0.0, 1.0, 0.0) / f32x4(x[0], x[1] - 1.0, 0.0, 0.0) })";
  expect_result<float, float>(
      kernel, {NAN, 1, INFINITY, 1},
      {NAN, 1, NAN, 1, NAN, 2, NAN, 2, NAN, INFINITY, INFINITY, INFINITY, NAN, NAN, INFINITY, NAN});
}

TEST(Rounding, ARemainderMayStandInALoopsConditionAndInBothBranches) {
  const std::string kernel = R"(kernel k(x: f32[2]) -> (y: f32[3]) {
    var v = x[0]
    while v % x[1] != 0.0 { v = v + 64.0 }
    if v < 0.0 { y[0] = x[0] % x[1] } else { y[0] = x[0] % x[1] + 1.0 }
    y[1] = x[0] % x[1]  y[2] = v - x[0] })";
  expect_result<float, float>(kernel, {1e9, 7}, {7, 6, 64});
}

}  // namespace
}  // namespace lanecast::test
