// The reference interpreter's costs, and what its comparison lets through.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>

#include "frontend/harness.h"
#include "lanecast/error.h"

namespace lanecast::frontend::testing {
namespace {

TEST(Reference, NeverStoresAHugeTemporary) {
  std::string text = "kernel k() -> (y: i64[3]) { t0[i < 1 << 40, j < 1 << 40] = i + j\n";
  for (int n = 0; n < 50; ++n)
    text += fmt::format("t{1}[i, j] = (t{0}[i, j] + (t{0}[i + 2, j] ?\? 0)) // 2\n", n, n + 1);
  EXPECT_EQ(Call(compile(text + "y[i] = t50[i << 30, 7] }")).run().text(), "57 1073741881 2147483705");
}

TEST(Reference, ComputesAnInnerReductionOnce) {
  // Once for each element would be 8e10 operations.
  Call call(compile("kernel k(x: f32[200000, 2]) -> (y: f32[200000, 2]) { y[i, j] = x[i, j] - mean[a](x[a, j]) }"),
            {{1, 2, 3, 6}});
  EXPECT_EQ(call.run().number(399'999), 2);
}

TEST(Reference, SumsInHigherPrecision) {
  EXPECT_EQ(Call(compile("kernel k(x: f32) -> (y: f32) { y = sum[i < 3000000](x) }"), {{0.1}}).run().text(), "3e+05");
}

TEST(Comparison, AllowsWhatTheLanguageAllowsAndNoMore) {
  const double nan = std::nan("");
  const struct {
    std::string output;
    std::string body;
    Numbers x;
    std::vector<Numbers> right;
    std::vector<Numbers> wrong;
  } rows[] = {
      {"f32", "y = x[0]", {0.1}, {{0.1}}, {{0.10000001}, {nan}}},
      {"f32", "y = x[0]", {nan}, {{nan}}, {{0}}},
      {"f32", "y = x[0] + x[1]", {1, 2}, {{3}}, {{3.0000003}}},
      {"f32", "y = x[0] * x[0] - x[1]", {1.000244140625, 1.00048828125}, {{0}, {0x1p-24}}, {{1e-6}}},
      {"f32", "y = x[0] / x[1]", {1, 3}, {{0.33333328}}, {{0.333333}}},
      {"f32", "y = exp(x[0])", {1}, {{2.7183}}, {{2.7184}}},
      {"f64", "y = exp(f64(x[0]))", {1}, {{2.718281828459}}, {{2.71828182}}},
      {"f32", "y = x[0] * 0.5", {2e-38}, {{0}, {1e-38}}, {{1e-36}}},
      {"f32", "y = sum[i](x[i])", {1e6, 0.3, -1e6, 0.3}, {{0.6}, {0.3125}, {0.625}}, {{10}}},
      {"f32", "y = sum[i < 100000](x[0])", {0.1}, {{10000.9}}, {{10002}}},
      {"f16", "y = x[0] / 3", {1}, {{0.33325}}, {{0.3335}, {0.333}}},
      {"f16", "y = x[0] / 3", {6147}, {{2048}, {2050}}, {{2052}}},
      {"f32", "y = sum[i](f16(exp(x[i])))", {0.1}, {{4.4207}, {4.4219}}, {{4.43}}},
      {"i32", "y = i32(x[0] / 3)", {6}, {{1}, {2}}, {{0}}},
      {"i32", "y = i32(x[0] / 3)", {7}, {{2}}, {{1}}},
      {"f32", "y = where(sqrt(x[0]) < 2, 10, 20)", {4}, {{10}, {20}}, {{35}}},
      {"f32", "y = where(sqrt(x[0]) < 2, 10, 20)", {4.1}, {{20}}, {{10}}},
      {"i64", "y = argmax[i](x[i])", {1, 5, 5, 2}, {{1}}, {{2}}},
      {"i64", "y = argmax[i](exp(x[i]))", {1, 5, 5.000001, 2}, {{1}, {2}}, {}},
      {"i64", "y = argmin[i](exp(x[i]))", {1, 5, 5, 0.99}, {{3}}, {{0}}},
      {"i64", "y = argmax[i](max(x[i] / 3, 0))", {-1}, {{0}}, {{1}}},
      {"f32[2]", "y[i % 2] = x[i] for i", {1, 2, 3, 4}, {{1, 4}, {3, 2}}, {{2, 2}, {1, 3}}},
      {"i32[4]", "y[i32(x[i] / 3)] += 1 for i", {1, 1, 1, 9}, {{3, 0, 0, 1}, {3, 0, 1, 0}}, {{2, 0, 0, 1}}},
      {"f32", "y = x[0] % x[1]", {1e9, 7}, {{6}}, {{6.000001}, {48}}},
      {"f32", "y = x[0] // x[1]", {-1e-30, 1e10}, {{-1}}, {{0}}},
      {"f32", "y = x[0] / 3 % 1", {6}, {{0}, {0.9999999}}, {{2}}},
      {"f32", "y = sin(x[0])", {0x1p100}, {{-0.8721836}}, {{0}, {-0.8721}}},
      {"f32", "y = log2(x[0])", {0x1p-70}, {{-70}}, {{-70.00001}}},
      {"f32", "y = rsqrt(x[0])", {1e12}, {{1.00001e-6}}, {{1.01e-6}}},
      {"f32[1]", "y[0] += x[0] for i < 1000000", {0.1}, {{99910}}, {{99800}}},
      // An error that all the terms share does not average out.
      {"f32", "s = f16(exp(x[0])); y = sum[i < 100000](s * f32(i % 7 + 1))", {0.1}, {{442182}, {441791}}, {{446000}}},
      {"f32[1]", "y[0] += x[i] for i", {0.1}, {{0.40000004}}, {{0.4001}}},
  };
  for (const auto& row : rows) {
    Call call(compile(fmt::format("kernel k(x: f32[4]) -> (y: {}) {{ {} }}", row.output, row.body)), {row.x});
    EXPECT_EQ(call.run().compare().first_wrong, "") << row.body;
    for (const Numbers& y : row.right) EXPECT_EQ(call.pretend(y).compare().first_wrong, "") << row.body;
    for (const Numbers& y : row.wrong) EXPECT_GT(call.pretend(y).compare().wrong, 0) << row.body << " gave " << y[0];
  }
}

TEST(Comparison, SaysWhyItDecidesNothing) {
  const auto verdict = [](const std::string& body, const Numbers& x, std::int64_t limit = kWorkLimit) {
    Call call(compile(fmt::format("kernel k(x: f32[4]) -> (y: f32[4]) {{ y[j] = {} }}", body)), {x});
    const Comparison comparison = call.run().compare(1000, limit);
    EXPECT_EQ(comparison.compared == 0, !comparison.undecided.empty()) << body;
    return comparison.undecided;
  };
  using ::testing::HasSubstr;
  EXPECT_THAT(verdict("sum[i](x[i])", {1e8, 0.3, -1e8, 0.3}), HasSubstr("rounding alone can move y[3] by"));
  EXPECT_THAT(verdict("1 / (exp(x[0]) - exp(x[1]))", {1}), HasSubstr("may give anything for y[3]"));
  EXPECT_THAT(verdict("sqrt(x[j])", {-1}), HasSubstr("NaN for every element"));
  EXPECT_THAT(verdict("sum[i < 100000](x[0] + i)", {1}, 10'000), HasSubstr("more work than a check may do"));
  EXPECT_EQ(verdict("sqrt(x[j])", {4, -1, -1}), "");
  EXPECT_EQ(verdict("x[j] * 0", {4}), "");
}

TEST(Comparison, StopsAtItsLimitOfWork) {
  Call call(compile("kernel k(x: f32) -> (y: f32) { y = sum[i < 1 << 50](x + i) }"), {{1}});
  EXPECT_NE(call.compare(1'000'000, 10'000'000).undecided, "");
  Call steps(compile("kernel k(x: f32[1]) -> (y: f32[1]) { y = loop[t < 1 << 60](s = x) { s'[i] = -s[i] } }"), {{1}});
  EXPECT_NE(steps.compare(1'000'000, std::int64_t{1} << 50).undecided, "");
}

TEST(Comparison, HoldsALongSumOfMixedSignsToItsLikelyError) {
  Call call(compile("kernel k(x: f32) -> (y: f32) { y = sum[i < 1000000](where(i % 2 == 0, x, -x) + 0.001) }"), {{1}});
  EXPECT_EQ(call.pretend({1000}).compare().wrong, 0);
  EXPECT_EQ(call.pretend({1010}).compare().wrong, 1);
}

TEST(Reference, NamesTheAxisAndTheSubscriptThatAreOutOfRange) {
  const auto fault = [](const std::string& body) -> std::string {
    try {
      Call(compile("kernel k(x: f32[2, 3], at: i64) -> (y: f32[2, 3]) { " + body + " }"), {{1}, {-5e12}}).run();
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  };
  using ::testing::HasSubstr;
  EXPECT_THAT(fault("y[i, j] = x[i, j + 1]"), HasSubstr("'x' is out of range for its shape [2, 3]: it is 3 on axis 1"));
  EXPECT_THAT(fault("t[j] = x[at, j]; y[i, j] = t[j] * t[0]"), HasSubstr("it is -5000000000000 on axis 0"));
  EXPECT_THAT(fault("y[0, 7 * j] = x[0, j] for j"),
              HasSubstr("'y' is out of range for its shape [2, 3]: it is 7 on axis 1"));
}

TEST(Comparison, CoversEveryElementOfASmallOutput) {
  for (const int columns : {0, 1, 16, 17, 48, 1031}) {
    Call call(compile("kernel k(n: size) -> (y: i64[3, n]) { y[i, j] = 1 + (i == 2 && j == 9) }", {{"n", columns}}));
    const Comparison comparison = call.pretend({1}).compare();
    EXPECT_EQ(comparison.compared, 3 * columns);
    EXPECT_EQ(comparison.first_wrong, columns > 9 ? "y[2, 9] is 1, but the reference gives 2 (tolerance 0)" : "");
  }
}

TEST(Comparison, SamplesAHugeProgram) {
  Call call(compile(R"(kernel attention(q: f16[B, S, D], k: f16[B, S, D], v: f16[B, S, D]) -> (o: f16[B, S, D]) {
                         score[b, i, j] = sum[d](q[b, i, d] * k[b, j, d]) * rsqrt(D)
                         top[b, i]      = max[j](score[b, i, j])
                         e[b, i, j]     = exp(score[b, i, j] - top[b, i])
                         o[b, i, d]     = sum[j](f16(e[b, i, j]) * v[b, j, d]) / sum[j](e[b, i, j]) })",
                    {{"B", 64}, {"S", 2048}, {"D", 64}}),
            {{0.5, -1, 2}, {1, 0.25, -2, 0.1, 0.7}, {0.75}});
  const Comparison right = call.pretend({0.75}).compare(20'000'000);
  EXPECT_EQ(right.wrong, 0);
  EXPECT_THAT(right.compared, ::testing::AllOf(::testing::Gt(100), ::testing::Lt(10'000)));
  const Comparison wrong = call.pretend({0.755}).compare(1);
  EXPECT_EQ(wrong.wrong, wrong.compared);
}

}  // namespace
}  // namespace lanecast::frontend::testing
