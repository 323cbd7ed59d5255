// What programs mean: the type and value of expressions, and the results of whole kernels.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <sstream>

#include "common/source_tree.h"
#include "frontend/harness.h"
#include "lanecast/error.h"

namespace lanecast::frontend::testing {
namespace {

/// "TYPE VALUE" of an expression over scalars that are not known when it is compiled.
std::string type_and_value(const std::string& expression) {
  const auto source = [&](std::string_view output) {
    return fmt::format(
        "kernel k(b: bool = true, s8: i8 = -100, u: u8 = 200, s16: i16 = -300, w: u16 = 60000, n: i32 = -7, m: u32 = 7,"
        " l: i64 = -5, ul: u64 = 18446744073709551615, h: f16 = 0.1, g: bf16 = 3, x: f32 = 2.5, d: f64 = 0.1) -> (y: "
        "{}[1])"
        "{{ t[i < 1] = {}; y[i] = t[i] }}",
        output, expression);
  };
  try {
    const Program probe = compile(source("f64"));
    const std::string_view type = name_of(probe.tensors.at(0).type);
    return fmt::format("{} {}", type, Call(compile(source(type))).run().text());
  } catch (const Error& error) {
    return error.what();
  }
}

struct Meaning {
  std::string expression;
  std::string expected;
};

void expect_meanings(const std::vector<Meaning>& rows) {
  for (const Meaning& row : rows) EXPECT_EQ(type_and_value(row.expression), row.expected) << row.expression;
}

TEST(Language, OperatorsBindAsDocumented) {
  expect_meanings({{"1 + 2 * 3", "i32 7"},
                   {"7 - 2 - 1", "i32 4"},
                   {"1 << 2 + 1", "i32 8"},
                   {"6 & 3 << 1", "i32 6"},
                   {"1 | 2 ^ 3 & 5", "i32 3"},
                   {"m & 3 == 3", "bool true"},
                   {"true || false && false", "bool true"},
                   {"-n // 2", "i32 3"},
                   {"!n == false", "bool true"},
                   {"- - n", "i32 -7"},
                   {"n >= -7 && n > -8", "bool true"}});
}

TEST(Language, LiteralsFoldExactlyAndTakeAType) {
  expect_meanings({{"0x10 + .5 + 2. + 1e-1", "f32 18.6"},
                   {"2147483648", "i64 2147483648"},
                   {"-2147483648", "i32 -2147483648"},
                   {"1 << 63", "u64 9223372036854775808"},
                   {"(1 << 127) >> 120", "i32 128"},
                   {"0xFFFFFFFFFFFFFFFF * 0xFFFFFFFFFFFFFFFF >> 64", "u64 18446744073709551614"},
                   {"-7 // 2", "i32 -4"},
                   {"-7 % 2", "i32 1"},
                   {"7 % -2", "i32 -1"},
                   {"7 // 0", "i32 0"},
                   {"~5 & -4", "i32 -8"},
                   {"-5 >> 200", "i32 -1"},
                   {"1 << -1", "i32 0"},
                   {"d + sqrt(2)", "f64 1.5142135623730952"},
                   {"d * (1.0 / 3)", "f64 0.03333333333333333"},
                   {"min(u, 255)", "u8 200"},
                   {"min(u, 256)", "i32 200"},
                   {"max(u, -1)", "i32 200"},
                   {"m - 8", "u32 4294967295"},
                   {"n * 0.5", "f32 -3.5"},
                   {"b + 0.5", "f32 1.5"},
                   {"b + 1", "i32 2"},
                   {"u & where(b, 255, 1)", "u8 200"},
                   {"d + where(b, 0.1, 1)", "f64 0.2"},
                   {"where(b, 1, 1 << 40)", "i64 1"},
                   {"u8(300)", "u8 44"},
                   {"i32(3e10)", "i32 2147483647"},
                   {"m > -1", "bool true"},
                   {"ul < 1 << 100", "bool true"},
                   {"-(1 << 100) < l", "bool true"},
                   {"clamp(5, 0, 3) & u", "u8 0"},
                   {"popcount(255) | u", "u8 200"},
                   {"1e999", "f32 inf"}});
}

TEST(Language, OperandsMeetBeforeTheyWiden) {
  expect_meanings({{"u - 128 - 100", "i32 -28"},
                   {"u + m", "u32 207"},
                   {"max(s8, u)", "i32 200"},
                   {"max(u, s16)", "i16 200"},
                   {"min(u, w)", "u16 200"},
                   {"w ^ s16", "i32 -60236"},
                   {"m + l", "i64 2"},
                   {"u + ul", "u64 199"},
                   {"l + x", "f32 -2.5"},
                   {"x + d", "f64 2.6"},
                   {"h", "f32 0.099975586"},
                   {"h * g", "f32 0.29992676"},
                   {"where(b, u, b)", "u8 200"},
                   {"clamp(u, 0, 300)", "i32 200"},
                   {"clamp(s8, -5, 5)", "i8 -5"},
                   {"-u", "i32 -200"},
                   {"~u", "i32 -201"},
                   {"~b", "bool false"},
                   {"b ^ b", "bool false"},
                   {"abs(s8)", "i32 100"},
                   {"max(b, !b)", "bool true"},
                   {"f16(x)", "f16 2.5"},
                   {"n < m", "bool true"},
                   {"l < ul", "bool true"},
                   {"i64(-1) == ul", "bool false"},
                   {"b == (n < 0)", "bool true"},
                   {"n && m", "bool true"}});
}

TEST(Language, ArithmeticHasNoUndefinedCase) {
  expect_meanings({{"n // 2", "i32 -4"},
                   {"n % 3", "i32 2"},
                   {"n // (n - n)", "i32 0"},
                   {"m % (m - m)", "u32 0"},
                   {"i32(-2147483648) // (n + 6)", "i32 -2147483648"},
                   {"abs(i32(-2147483648))", "i32 -2147483648"},
                   {"i64(1 << 63) // (l + 4)", "i64 -9223372036854775808"},
                   {"x // -2", "f32 -2"},
                   {"x % -2", "f32 -1.5"},
                   {"u << 4", "i32 3200"},
                   {"1 << m", "i32 128"},
                   {"m << 32", "u32 0"},
                   {"n >> n", "i32 -1"},
                   {"m >> ul", "u32 0"},
                   {"ul >> 63", "u64 1"},
                   {"u8(-x)", "u8 0"},
                   {"i8(x * 100)", "i8 127"},
                   {"u64(x * 1e30)", "u64 18446744073709551615"},
                   {"i32(x * nan)", "i32 0"},
                   {"bool(x * nan)", "bool true"},
                   {"min(x, nan)", "f32 nan"},
                   {"sign(x * nan)", "f32 nan"},
                   {"sign(n)", "i32 -1"},
                   {"round(x)", "f32 2"},
                   {"floor(n)", "i32 -7"},
                   {"isnan(n)", "bool false"},
                   {"pow(n, 3.0)", "f32 -343"},
                   {"sqrt(m + 2)", "f32 3"},
                   {"atan2(n - n, u)", "f32 0"},
                   {"sigmoid(x * 100)", "f32 1"},
                   {"clz(u)", "i32 24"},
                   {"clz(l - l)", "i64 64"},
                   {"popcount(s8)", "i32 28"},
                   {"bitcast_u16(h)", "u16 11878"},
                   {"bitcast_u32(x)", "u32 1075838976"},
                   {"bitcast_f32(0xFF800000)", "f32 -inf"},
                   {"bitcast_i8(u)", "i8 -56"},
                   {"bitcast_u32(bitcast_f32(m + 0x7F800000))", "u32 2139095047"},
                   {"bitcast_u16(bf16(x))", "u16 16416"}});
}

TEST(Language, ReductionsHaveTheirTypesAndIdentities) {
  expect_meanings({{"sum[j < 3](b)", "i32 3"},
                   {"sum[j < 3](u)", "i32 600"},
                   {"i32(prod[j < 12](n))", "i32 956385313"},
                   {"mean[j < 4](j)", "f32 1.5"},
                   {"mean[j < 2](d)", "f64 0.1"},
                   {"mean[j < 0](x)", "f32 nan"},
                   {"max[j < n](u)", "u8 0"},
                   {"min[j < -1](s8)", "i8 127"},
                   {"max[j < 0](x)", "f32 -inf"},
                   {"prod[j < 0](x)", "f32 1"},
                   {"any[j < 0](b)", "bool false"},
                   {"all[j < 0](n)", "bool true"},
                   {"argmax[j < 9](j % 4)", "i64 3"},
                   {"argmin[j < 9](where(j > 4, nan, x))", "i64 5"},
                   {"argmax[j < 9](j > 6)", "i64 7"},
                   {"sum[j < 4, k < j](k)", "i64 4"},
                   {"mean[j < 4, k < j](j)", "f32 2.3333333"},
                   {"mean[j < m](j)", "f32 3"},
                   {"cumsum[i](b)", "i32 1"},
                   {"cummax[i](u)", "u8 200"},
                   {"cummax[i](b)", "bool true"}});
}

TEST(Language, TotalsWidenOnlyIfTheyMayWrapOnTheWayToAWiderType) {
  const auto total_type = [](const std::string& body, const Sizes& sizes) {
    const Program program = compile("kernel k(x: u8[N], n: i32[N]) -> (y: i64) { " + body + " }", sizes);
    return name_of(std::ranges::find(program.nodes, Op::Reduce, &Node::op)->type);
  };
  EXPECT_EQ(total_type("y = sum[i](x[i])", {{"N", 8'421'504}}), "i32");
  EXPECT_EQ(total_type("y = sum[i](x[i])", {{"N", 8'421'505}}), "i64");
  EXPECT_EQ(total_type("y = sum[i](x[i])", {}), "i64");
  EXPECT_EQ(total_type("y = sum[i](((x[i] & 15) - 8) * x[i])", {{"N", 1 << 20}}), "i32");
  EXPECT_EQ(total_type("y = sum[i](n[i] > 0)", {{"N", 1 << 30}}), "i32");
  EXPECT_EQ(total_type("t = sum[i](n[i]); y = max(t, 0) // 2", {{"N", 2}}), "i64");
  EXPECT_EQ(total_type("t: i32 = sum[i](n[i]); y = t", {{"N", 2}}), "i32");
  EXPECT_EQ(total_type("y = sum[i](n[i]) & 255", {{"N", 2}}), "i32");
  EXPECT_EQ(total_type("y = x[sum[i](n[i])]", {{"N", 2}}), "i32");
}

TEST(Language, KernelsGiveTheirResults) {
  const struct {
    std::string output;
    std::string body;
    std::string expected;
  } rows[] = {
      {"i32[4]", "y[i] = x[i - 1] ?? 0 + x[i]", "1 3 5 7"},
      {"i32[5]", "y[i] = x[i - 2] ?? x[i + 3] ?? -1", "4 -1 1 2 3"},
      {"i32[6]", "y[i] = where(i < N, x[i], 0)", "1 2 3 4 0 0"},
      {"bool[6]", "y[i] = i >= N || x[i] > 2", "false false true true true true"},
      {"i32", "t[i] = where(i > 0, x[i], 0); y = sum[i](t[i])", "9"},
      {"i32", "y = where(N > 1, sum[i](x[i] * where(i < 2, m[i, 0], 0)), 0)", "90"},
      {"i32[N - 1]", "y[i < N - 1] = x[i + 1] - x[i]", "1 1 1"},
      {"i32[2]", "t[i < N] = x[i + 1]; y[i < 2] = t[i]", "2 3"},
      {"i32[2]", "half = N // 2; t[i < half] = x[i + half]; y[i] = t[i]", "3 4"},
      {"f64", "eps = 0.1; y = eps", "0.1"},
      {"u8[2]", "y[i] = where(i == 0, 255, 0)", "255 0"},
      {"f32[2, 2]", "y = [[1, -2], [0.5, 1 << 2]]", "1 -2 0.5 4"},
      {"f64", "w: f64[2]; w = [0.1, 0.2]; y = w[0]", "0.1"},
      {"i32[2, 3]", "y[i, j] = cumsum[i](m[i, j])", "10 20 30 50 70 90"},
      {"i32[N]", "t[i] = cumsum[i](cumsum[i](x[i])); y[i] = t[N - 1 - i]", "20 10 4 1"},
      {"i32[2]", "t[i, j] = cumsum[j](m[i, j]); y[i] = t[i, i + 0]", "10 90"},
      {"i64[N]", "y[i] = sum[j < x[i]](j)", "0 1 3 6"},
      {"i64[2]", "y[i] = where(i == 0, sum[j < (i << 60) + 3](j), -1)", "3 -1"},
      {"i32[3]", "y[x[i] % 3] += x[i] for i", "3 5 2"},
      {"i32[6]", "y[i] = x[i] for i", "1 2 3 4 0 0"},
      {"i32[2, 2]", "y[i, i] = 7 for i", "7 0 0 7"},
      {"i32[N] = x", "y[2 * i] += 10 for i < 2", "11 2 13 4"},
      {"i32", "h: i32[2]; h[x[i] & 1] += 1 for i; y = h[0] * 10 + h[1]", "22"},
      {"i32[3]", "y = scale(m[1], 2)", "80 100 120"},
      {"f64[3]", "y = scale(m[x[0] - 1])", "30 60 90"},
      {"f32[N]", "t[i] = f16(x[i] * 0.1); y = scale(t)", "0.2998047 0.5996094 0.9003906 1.1992188"},
      {"i32[2]", "y, n = every(x, N // 2)", "1 3"},
      {"i64", "a, y = every(x, 3)", "2"},
      {"f32", "y = twice(1) + twice(0.25) + twice(x[0])", "4.5"},
      {"f32", "y = exp(0)", "2"},
      {"i32", "σ = x[0]; größe = x[1]; main = σ + größe; max[i] = x[i]; y = max[i](max[i]) + main", "7"},
      {"i32[0, 3]", "y[i, j] = x[100]", ""},
  };
  const std::string library = R"(
      fn twice(v) = v + v
      fn exp(v) = exp(v) + 1
      kernel scale<T>(a: T[L], by: T = 3) -> (b: T[L]) { b[i] = T(a[i] * by) }
      kernel every(a: i32[L], step: size) -> (b: i32[(L + step - 1) // step], count: i64) {
        require step > 0
        b[i] = a[i * step]
        count = (L + step - 1) // step
      })";
  const std::vector<Numbers> inputs = {{1, 2, 3, 4}, {10, 20, 30, 40, 50, 60}};
  for (const auto& row : rows) {
    const std::string text =
        fmt::format("{}\nkernel k(x: i32[N], m: i32[2, 3]) -> (y: {}) {{ {} }}", library, row.output, row.body);
    ASSERT_EQ(refusal(text), "accepted");
    EXPECT_EQ(Call(compile(text, {{"N", 4}}), inputs).run().text(), row.expected) << row.body;
    EXPECT_EQ(Call(compile(text), inputs, {4}).run().text(), row.expected) << "with N dynamic: " << row.body;
  }
}

TEST(Language, FaultsNameTheTensor) {
  for (const auto& row : std::vector<Meaning>{{"y[i] = x[i + 1]", "1:43: error: a subscript of 'x' is out of range"},
                                              {"t[i] = x[i]; y[i] = t[i - 1]", "'t' is out of range"},
                                              {"y[i] = x[x[i + 9]] ?? 0", "'x' is out of range"},
                                              {"y[i] = x[-1]", "negative subscripts do not wrap"},
                                              {"y[x[i] + 1] = 1 for i", "'y' is out of range"},
                                              {"y[i] = argmax[j < i](x[i])", "empty range"}}) {
    Call call(compile("kernel k(x: i32[4]) -> (y: i64[4]){" + row.expression + "}"), {{0, 1, 2, 3}});
    EXPECT_THAT([&] { call.run(); }, ::testing::ThrowsMessage<Error>(::testing::HasSubstr(row.expected)));
  }
}

TEST(Language, DynamicSizesLeaveRequirements) {
  const Program program = compile(
      "kernel k(a: f32[M], b: f32[N]) -> (y: f32[M - 2], at: i64) {"
      "  require N % 2 == 0 && !(i8(N) < 0); y[i] = sum[j](a[j] * b[j]); at = argmax[j < N - 4](b[j]) }");
  const auto first_broken = [&](std::vector<std::int64_t> sizes) -> std::string {
    for (const Requirement& requirement : program.signature.requirements) {
      if (requirement.condition.evaluate(sizes) == 0) return requirement.message;
    }
    return "none";
  };
  EXPECT_EQ(first_broken({6, 6}), "none");
  EXPECT_THAT(first_broken({1, 6}), ::testing::HasSubstr("M - 2 is negative"));
  EXPECT_THAT(first_broken({7, 7}), ::testing::HasSubstr("'require' does not hold"));
  EXPECT_THAT(first_broken({200, 200}), ::testing::HasSubstr("'require' does not hold"));
  EXPECT_THAT(first_broken({6, 8}), ::testing::HasSubstr("disagree"));
  EXPECT_THAT(first_broken({4, 4}), ::testing::HasSubstr("empty range"));
}

TEST(Language, DefaultsAndInPlaceUpdatesReachTheSignature) {
  const Signature signature = compile(
                                  "kernel k(c: f32[N], half: size = N // 2, scale: f32 = rsqrt(N)) -> (y: f32[N] = c) {"
                                  "  y[i] = scale for i < half }",
                                  {{"N", 16}})
                                  .signature;
  EXPECT_EQ(signature.inputs[1].shape[0].constant(), 8);
  EXPECT_EQ(signature.inputs[2].default_bits, 0x3E800000U);
  EXPECT_EQ(signature.outputs[0].in_place_of, 0);
}

TEST(Language, FilesWorkAsEditorsSaveThem) {
  const std::string clean = "kernel k() -> (y: i32) {\r\n  y = 5 - 3\r\n}\r\n";
  std::string little = "\xFF\xFE";
  std::string big = "\xFE\xFF";
  for (const char c : clean) {
    little += {c, '\0'};
    big += {'\0', c};
  }
  for (const std::string& text : {clean, little, big, "\xEF\xBB\xBF" + clean, "# caf\xE9\r" + clean + "\x1A",
                                  std::string("kernel\u00A0k()\u3000\u2013> (y: i32) { y = 5 \u2212\u200B 3 }"),
                                  std::string("kernel k() -> (y: i32) { caf\u00E9 = 2; y = cafe\u0301 }")}) {
    EXPECT_EQ(Call(compile(text)).run().text(), "2");
  }
}

TEST(Language, TheManualsExamplesAreAccepted) {
  std::stringstream manual(source_text("docs/language.md") + source_text("docs/gradients.md"));
  int examples = 0;
  for (std::string line; std::getline(manual, line);) {
    if (line != "```lc") continue;
    std::string example;
    while (std::getline(manual, line) && line != "```") example += line + "\n";
    EXPECT_EQ(refusal(example), "accepted");
    ++examples;
  }
  EXPECT_GE(examples, 5);
}

}  // namespace
}  // namespace lanecast::frontend::testing
