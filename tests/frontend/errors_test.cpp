// Programs that are refused, with the place and the mend, and programs at the limits.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "frontend/harness.h"
#include "lanecast/error.h"

namespace lanecast::frontend::testing {
namespace {

using ::testing::HasSubstr;

struct Mistake {
  std::string text;
  std::string message;
};

std::string in_kernel(const std::string& body) {
  return "fn f(v) = v / 2 kernel g(a: i32[L], b: i32[L], s: size = 1) -> (c: i32[L]) { c[i] = a[i] + b[i] }\n"
         "kernel k(x: f32[N], n: i32[N], m: i32[2, 3], alpha: f32) -> (y: f32[N]) {\n" +
         body + "\n}";
}

TEST(Errors, GiveThePlaceTheLineAndACaret) {
  EXPECT_EQ(refusal("kernel k(weight: f32[N]) -> (σ: f32[N]) {\r\n\tσ[i] = wieght[i]\r\n}"),
            "test.lc:2:9: error: unknown name 'wieght'; did you mean 'weight'?\n\tσ[i] = wieght[i]\n\t       ^");
  EXPECT_THAT(refusal(in_kernel("y[i] = f(n[i])")),
              ::testing::AllOf(HasSubstr("test.lc:1:13: error:"), HasSubstr("test.lc:3:8: note: in this call of 'f'")));
}

TEST(Errors, InLoopsAndRecurrencesNameTheMend) {
  const Mistake rows[] = {
      {"y[i] = loop[k](s = 0) { s' = s }", "3:8: error: a loop has one index, whose extent is written"},
      {"y[i] = loop(s = 0) { s' = s }", "a loop needs an index"},
      {"y[i] = loop[k < 3] { s' = s }", "its states and their starts"},
      {"y[i] = loop[k < 3](s) { s' = s }", "as in s = 0"},
      {"y[i] = 1 + loop[k < 3](s = 0) { s' = s }", "whole right side"},
      {"y[i] = loop[k < 3](s = 0) { s' = s } + 1", "whole right side"},
      {"y[i] = loop[k < 3.5](s = 0) { s' = s }", "must be an integer"},
      {"y[i] = loop[k < 3](s = 0) while x[i] { s' = s }", "x != 0"},
      {"y[i] = loop[k < 3](s = 0) { s = s + 1 }", "3:29: error: 's' is a state"},
      {"y[i] = loop[k < 3](s = 0) { t' = s }", "as in (t = 0)"},
      {"y[i] = loop[k < 3](s = 0) { s' = 1; s' = 2 }", "already defined"},
      {"y[i] = loop[k < 3](s = 0, t = 0) { s' = t'; t' = 1 }", "t' is read before it is defined"},
      {"y[i] = loop[k < 3](s = 0) { s'' = s }", "only one next value"},
      {"y[i] = loop[k < 3](s = n[i]) { s' = s * 0.5 }", "s' is i32, which cannot hold every f32; write i32(...)"},
      {"y[i] = loop[k < 3](s = x) { s' = s }", "no indices on the left"},
      {"y[i] = loop[k < 3](s = 0) { t[j] = x[j]; s' = t[0] }", "defines only scalars"},
      {"y[i] = loop[k < 3](alpha = 0) { }", "'alpha' is already defined"},
      {"y[i], t[i] = loop[k < 3](s = 0) { }", "names 2 results, but the loop has 1 state"},
      {"y[i], t[j] = loop[k < 3](s = 0, u = 0) { }", "the same indices"},
      {"y[n[i]] = loop[k < 3](s = 0) { }", "not scattered"},
      {"y[i] = loop[k < 3](s = 0) { s' = cumsum[i](x[i]) }", "outside any loop"},
      {"t = loop[k < 3](s = 0) { u = s; s' = u }; y[i] = u", "unknown name 'u'"},
      {"y = loop[k < 3](v = x) { v' = 1 }", "write v'[i]"},
      {"y = loop[k < 3](v = x) { v'[i < N + 1] = 1 }", "a definition gives every element"},
      {"t = loop[k < 3](v = x) { y[i] = v[i] }", "make it a state"},
      {"t = loop[k < 3](v = m) { v'[k, j] = 1 }", "end with 'for'"},
      {"t = loop[k < 3](v = x) { u = loop[j < 3](w = v) { v'[i] = w[i] } }", "a state of an outer loop"},
      {"t = loop[k < 3](v = x) { u = loop[j < 3](s = 0) { v' = s } }", "a state of an outer loop"},
      {"y[i] = x'[i]", "a transpose"},
      {"while alpha > 0 { }", "steps are written"},
      {"t[i] = loop[k < 3](s = x[i]) { s' = s * s }; y = grad(sum[i](t[i]), x)", "3:8: error: a gradient cannot pass"},
      {"t = loop[k < 3](v = x) { v'[i] = v[i] * 2 }; y = grad(t[0], x)", "through this 'loop'"},
      {"z[i < N] = 0.0; t = loop[k < 3](a = z, b = z) { a' = b; b'[i] = x[i] }; y = grad(t[0], x)", "this 'loop'"},
      {"y[i] = y[i] + 1", "the very element"},
      {"y[i] = y[i // 2] + 1", "no constant distance from 'i'"},
      {"y[i] = sum[j < 2](y[i - j - 1] ?\? 0)", "no constant distance"},
      {"y[i] = (y[i - 1] ?\? 0) + (y[i + 1] ?\? 0)",
       "3:27: error: 'y' is read in its own definition, both earlier and later"},
      {"t: i32[2, 3]; t[a, b] = t[a - 1, b - 1] ?\? 0", "along two axes"},
      {"y[i] = cumsum[i](y[i - 1] ?\? 0)", "a loop over tensors"},
      {"y[n[i]] += y[0] for i", "only a plain definition"},
  };
  for (const Mistake& row : rows) EXPECT_THAT(refusal(in_kernel(row.text)), HasSubstr(row.message)) << row.text;
}

TEST(Limits, OfLoopsInLoopsAreMetQuickly) {
  const auto nested = [](int depth, const char* start) {
    std::string body = "1";
    for (int n = 0; n < depth; ++n) body = fmt::format("loop[k{0} < 2](s{0} = {1}) {{ s{0}' = {2} }}", n, start, body);
    return refusal(in_kernel("y[i] = " + body));
  };
  EXPECT_EQ(nested(16, "f32(0)"), "accepted");
  EXPECT_EQ(nested(6, "0"), "accepted");
  EXPECT_THAT(nested(17, "f32(0)"), HasSubstr("limit of 16"));
  EXPECT_THAT(nested(16, "0"), HasSubstr("as in s = f32(0)"));
}

TEST(Errors, InStatementsNameTheMend) {
  const Mistake rows[] = {
      {"y[i] = x[i] +", "4:1: error: expected a value, but found '}'"},
      {"y[i] = x[i] ** 2", "pow(a, b)"},
      {"y[i] = x[i] ^ 2", "pow(a, b)"},
      {"y[i] = x[i] > 0 ? 1 : 0", "where(condition"},
      {"y[i] = x[i] > 0 and x[i] < 1", "write '&&'"},
      {"y[i] = where(not n[i], 1, 0)", "write 'not' as '!'"},
      {"y[i] = where(n[i] = 1, 1, 0)", "'=='"},
      {"y[i] = np.exp(x[i])", "no modules or methods"},
      {"t[j] = m[:, j]", "no slices"},
      {"t[j] = x[1:3]", "no slices"},
      {"for i in range(N): y[i] = x[i]", "y[i] = ... covers every i"},
      {"y[i] = x[i] for i in range(N)", "i < N"},
      {"y[i] = x[i] // halve it", "3:22: error: expected '=' after 'it'; '//' divides"},
      {"let t = 2", "no 'let'"},
      {"return x", "no 'return'"},
      {"y[i] = 0 < x[i] < 1", "do not chain"},
      {"y[i] = m[0][1]", "x[i, j]"},
      {"y[i] = x[i] × 2", "write '*'"},
      {"y[i] = x[i] * 1.0f", "no suffix"},
      {"y[i] = (x[i] + 1) ?\? 0", "must be a read"},
      {"y[i] = sqr(x[i])", "did you mean 'sqrt'?"},
      {"y[i] = maximum(x[i], 0)", "write max(a, b)"},
      {"y[i] = max(x[i])", "takes 2 arguments, not 1; a reduction is max[i]"},
      {"y[i] = summ[j](x[j])", "did you mean 'sum'?"},
      {"y[i] = x[j]", "sum[j](...)"},
      {"y[i] = x", "write x[i]"},
      {"y[i] = alpha[i]", "is a scalar, not a tensor"},
      {"t[i < N] = t[i - 1] ?\? 0", "a recurrence is declared first"},
      {"t[i] = y[i]", "before it is defined"},
      {"t[i] = x[i]", "'y' is never defined"},
      {"y[i] = 1; y[i] = 2", "already defined"},
      {"x[i] = 1", "already defined"},
      {"y[n] = 1", "an index hides no other name"},
      {"y[i] = sum[i](x[i])", "an index hides no other name"},
      {"size = 1", "reserved"},
      {"t[i] = x[i + 1]", "as in i < N"},
      {"t[i] = x[i] ?\? 0", "as in i < N"},
      {"t[i] = m[i, i]", "2 from axis 0 of 'm', but 3 from axis 1"},
      {"t[i < n[0]] = 1", "sizes alone"},
      {"t[i < -1] = 1", "negative"},
      {"t: f32[3]; t[i < 2] = 1", "is declared 3"},
      {"y[i] = x[alpha]", "must be an integer"},
      {"y[i] = x[i > 0]", "must be an integer"},
      {"y[i] = n[i] / 2", "write '//'"},
      {"y[i] = 1 / 2", "write '//'"},
      {"y[i] = pow(n[i], 2)", "f32(...)"},
      {"y[i] = n[i] + u32(1)", "i32 and u32 do not meet"},
      {"y[i] = i + u64(1)", "i64 and u64 do not meet"},
      {"y[i] = n[i] + 3000000000", "3000000000 does not fit i32"},
      {"y[i] = u32(n[i]) + -1", "-1 does not fit u32"},
      {"y[i] = 1 << 128", "128 bits"},
      {"t[i < 1] = 1 << 64", "no integer type"},
      {"y[i] = true + true", "bools alone"},
      {"y[i] = n[i] & true", "not one of each"},
      {"y[i] = where(x[i], 1, 0)", "x != 0"},
      {"y[i] = bitcast_u16(x[i])", "16 bits"},
      {"t: i32[N]; t[i] = x[i]", "write i32(...)"},
      {"t: i32[N]; t[i] = i", "write i32(...)"},
      {"t: u32[N]; t[i] = n[i]", "write u32(...)"},
      {"t: bool[N]; t[i] = n[i]", "write bool(...)"},
      {"t: u8[N]; t[i] = 256", "does not fit u8"},
      {"y[i] = argmax[a, b](m[a, b])", "one index"},
      {"y[i] = argmax[a < 0](a)", "empty range"},
      {"y[i] = cumsum[j](x[j])", "left side"},
      {"y[i] = sum[j](cumsum[j](x[j]))", "left side"},
      {"y[n[i]] = 1", "'for'"},
      {"y[i] += x[i]", "for i"},
      {"h[n[i]] += 1 for i", "h: i32[256]"},
      {"h: f16[3]; h[n[i]] += 1 for i", "32- or 64-bit"},
      {"h: f32[N] = n; h[i] = 1 for i", "'n' is i32"},
      {"h: f32[N] = n; h[i] = 1", "'n' is i32"},
      {"y[n[i]] *= 2 for i", "'max='"},
      {"y[i] = x[i] if x[i] > 0 else 0", "where(condition"},
      {"y[i] = x[i] if x[i] > 0", "'for' and its indices"},
      {"y[i] = 1 for i if x[i]", "x != 0"},
      {"y[i] = [1, 2] * x[i]", "as in [a, b][i]"},
      {"y[i] = [1, 2][0, 1]", "has rank 1"},
      {"y[i] = random(i)", "random(seed, i)"},
      {"y[i] = random(alpha, i)", "a seed must be an integer"},
      {"y[i] = sort(x[i])", "sort[i](x[i])"},
      {"t = sort[j](x[j])", "left side"},
      {"y[i] = sum[j < n[0]](sort[i](x[i] * j))", "sort into a temporary first"},
      {"y = grad(x, x)", "this is f32[N]; reduce it"},
      {"y = grad(n[0], x)", "integers have no gradient"},
      {"y = grad(x[0], n)", "only floats have gradients"},
      {"y = grad(x[0], x[0])", "write its name"},
      {"y = grad(x[0])", "a loss and its variables"},
      {"y = grad(x[0], x, alpha)", "has 2 results, but this names 1; one '_'"},
      {"y[i] = 2 * grad(x[0], x)", "whole statement"},
      {"y = grad(x[0], alpha)", "gets the shape"},
      {"w = [[1, 2], [3]]", "rectangular"},
      {"require alpha > 0", "sizes alone"},
      {"y = g(n)", "needs an argument for 'b'"},
      {"y = g(n, n, 1, 2)", "takes 3 arguments"},
      {"y, z = g(n, n)", "has 1 output"},
      {"y = g(x, n)", "write i32(...)"},
      {"y = g(m, n)", "has rank 1, but 'm' has rank 2"},
      {"y = g(n, n, n[0])", "sizes alone"},
      {"y[i] = g(n, n)", "whole statement"},
      {"y = k(x, n, m, alpha)", "no recursion"},
  };
  for (const Mistake& row : rows) EXPECT_THAT(refusal(in_kernel(row.text)), HasSubstr(row.message)) << row.text;
}

TEST(Errors, InFilesNameTheMend) {
  const Mistake rows[] = {
      {"", "no kernel"},
      {"// a kernel", "'#'"},
      {"kernel k() -> (y: f32) { y = 1", "the file ends"},
      {"kernel k() -> (y: f32) { y = 1 kernel", "expected a statement or '}'"},
      {"lcir 1", ".lcir"},
      {"kernel k() -> f32 {}", "as in -> (y: f32[N])"},
      {"kernel k() -> () {}", "at least one output"},
      {"kernel k(x: float[N]) -> (y: f32) {}", "unknown type 'float'"},
      {"kernel k(x: f32, x: f32) -> (y: f32) {}", "already defined"},
      {"kernel k(x: f32[N] = 1) -> (y: f32) {}", "only a scalar or a size"},
      {"kernel k(n: i32, x: f32[n]) -> (y: f32) {}", "'n: size'"},
      {"kernel k() -> (y: f32[M]) {}", "'M: size'"},
      {"kernel k(a: f32, b: f32 = a) -> (y: f32) { y = b }", "a default must be"},
      {"kernel k<T>(x: T[N]) -> (y: T[N]) { y[i] = x[i] + z }", "unknown name 'z'"},
      {"fn f(a) = a + b", "only its arguments"},
      {"fn f(a) = a[0]", "cannot read a tensor"},
      {"fn f(a) = a fn f(b) = b", "already defined"},
      {"kernel caf\xE9", "save the file as UTF-8"},
      {std::string("k\0e\0r\0", 6), "save the file as UTF-8"},
      {"\xFF\xFEk", "UTF-16"},
  };
  for (const Mistake& row : rows) EXPECT_THAT(refusal(row.text), HasSubstr(row.message)) << row.text;
}

TEST(Errors, CheckAcceptsAGenericKernelThatSomeTypesSuit) {
  EXPECT_EQ(refusal("kernel k<T, I>(x: T[N], at: I[M]) -> (y: T[M]) { y[i] = sqrt(x[at[i] >> 1]) }"), "accepted");
}

TEST(Errors, CheckFindsSizesThatCanNeverAgree) {
  const auto verdict = [](const std::string& inputs, const std::string& body) {
    return refusal(fmt::format("kernel k(x: f32[N], w: f32[M], {}) -> (y: f32) {{ {} }}", inputs, body));
  };
  const std::string paired = "y = sum[i](x[i] * z[i])";
  for (const char* extent : {"N + 2", "N - 1", "1 + M + N", "2 * N + 1", "(N + 1) * (M + 1)"}) {
    EXPECT_THAT(verdict(fmt::format("z: f32[{}]", extent), paired), HasSubstr("extents of 'i' disagree")) << extent;
  }
  for (const char* extent : {"N + M", "2 * N", "M + 1", "N * M", "N // 2 + 1", "N + s + 1", "2 * N - 3"}) {
    EXPECT_EQ(verdict(fmt::format("s: size, z: f32[{}]", extent), paired), "accepted") << extent;
  }
  EXPECT_THAT(verdict("a: f32[2 * N], b: f32[2 * M + 1]", "y = sum[i](a[i] * b[i])"), HasSubstr("disagree"));
  EXPECT_THAT(verdict("z: f32[M + 1]", paired + " + sum[j](x[j] * w[j])"), HasSubstr("extents of 'j' disagree"));
  EXPECT_THAT(verdict("", "require N > 8 && N < 4; y = 0"), HasSubstr("'require' does not hold"));
}

TEST(Errors, StaticSizesAreNamed) {
  EXPECT_THAT(refusal(in_kernel("require N > 3; y[i] = 0"), {{"N", 3}}), HasSubstr("does not hold for N = 3"));
  EXPECT_THAT(refusal(in_kernel("y = g(n, m[0])"), {{"N", 4}}), HasSubstr("'b' gets the shape [3], but needs [4]"));
  EXPECT_THAT(refusal("kernel k(n: size) -> (y: u8[n * n]) { y[i] = 0 }", {{"n", 1LL << 32}}), HasSubstr("too large"));
}

TEST(Errors, BindingNamesBothSides) {
  const ParsedFile file = parse({"test.lc", "kernel k<T>(a: T[N], b: T[N, N + 1]) -> (y: T) {}"});
  const auto bind = [&](ScalarType type, std::vector<std::int64_t> shape) -> std::string {
    const std::int64_t first[] = {3};
    try {
      Binder binder(file.kernels->back());
      binder.bind_input_type(0, ScalarType::F32);
      binder.bind_input_shape(0, first);
      binder.bind_input_type(1, type);
      binder.bind_input_shape(1, shape);
      return std::to_string(binder.finish().sizes[0].value());
    } catch (const Error& error) {
      return error.what();
    }
  };
  EXPECT_EQ(bind(ScalarType::F32, {3, 4}), "3");
  EXPECT_THAT(bind(ScalarType::F16, {3, 4}), HasSubstr("T is f32 from 'a' of shape [3], but f16 from 'b'"));
  EXPECT_THAT(bind(ScalarType::F32, {2, 3}), HasSubstr("N is 3 from 'a' of shape [3], but 2 from 'b'"));
  EXPECT_THAT(bind(ScalarType::F32, {3, 5}), HasSubstr("on axis 1 must be 4"));
  EXPECT_THAT(bind(ScalarType::F32, {3}), HasSubstr("b: T[N, N + 1]"));
}

std::string doubling_functions(int levels, const std::string& base, const std::string& step) {
  std::string text = "fn g0(v) = " + base + "\n";
  for (int i = 1; i <= levels; ++i) text += fmt::format("fn g{}(v) = {}\n", i, fmt::format(fmt::runtime(step), i - 1));
  return text + fmt::format("kernel k(x: i32) -> (y: i32) {{ y = g{}(x) }}", levels);
}

TEST(Limits, AreNamed) {
  std::string kernels = "kernel k0(x: f32[N]) -> (y: f32[N]) { y[i] = x[i] }\n";
  for (int i = 0; i < 60; ++i)
    kernels += fmt::format("kernel k{1}(x: f32[N]) -> (y: f32[N]) {{ t = k{0}(x); y = k{0}(t) }}\n", i, i + 1);
  const Mistake rows[] = {
      {std::string((16 << 20) + 1, ' '), "16 MiB"},
      {in_kernel("y[i] = " + repeated("(", 1001) + "1" + repeated(")", 1001)), "1,000"},
      {in_kernel("y[i] = " + repeated("-", 200'000) + "1"), "1,000"},
      {in_kernel("y[i] = " + repeated("x[i] ?\? ", 2000) + "1"), "1,000"},
      {in_kernel("t: f32[1, 1, 1, 1, 1, 1, 1, 1, 1]"), "limit of 8"},
      {in_kernel("w = " + repeated("[", 100'000)), "limit of 8"},
      {doubling_functions(80, "v + 1", "g{0}(v) + g{0}(v)"), "million"},
      {doubling_functions(80, "v", "g{0}(g{0}(v))"), "million"},
      {kernels, "million"},
  };
  for (const Mistake& row : rows) {
    const std::string message = refusal(row.text);
    EXPECT_THAT(message, HasSubstr(row.message));
    EXPECT_LT(message.size(), 1000U);
  }
}

TEST(Limits, WhatIsBelowThemRuns) {
  const auto result = [](const std::string& text) { return Call(compile(text), {{1}}).run().text(); };
  const std::string head = "kernel k(x: i32) -> (y: i32) { ";
  EXPECT_EQ(result(head + "y = " + repeated("(x + ", 1000) + "x" + repeated(")", 1000) + "}"), "1001");
  EXPECT_EQ(result(head + "y = x" + repeated(" + x", 50'000) + "}"), "50001");
  EXPECT_EQ(result(doubling_functions(13, "v + 1", "g{0}(g{0}(v))")), "8193");
  EXPECT_EQ(
      result("fn f(c, v) = where(c, v, v)\n" + head + "y = " + repeated("f(x, ", 200) + "4" + repeated(")", 200) + "}"),
      "4");
  std::string chain = head + "t0[i < 3] = x\n";
  for (int i = 0; i < 5000; ++i) chain += fmt::format("t{1}[i] = (t{0}[i] + t{0}[2 - i]) // 2 + 1\n", i, i + 1);
  EXPECT_EQ(result(chain + "y = t5000[0] }"), "5001");
}

}  // namespace
}  // namespace lanecast::frontend::testing
