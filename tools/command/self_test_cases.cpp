#include "command/self_test_cases.h"

#include <fmt/core.h>

#include <string_view>
#include <utility>

namespace lanecast::command {
namespace {

struct Formula {
  std::string name;
  std::string type;
  std::string value;
};

/// An output for each formula of `a[i]` and `b[i]`, over a length that vectors divide.
SelfTestCase elementwise(std::string name, std::string_view type, const std::vector<Formula>& formulas) {
  std::string outputs;
  std::string body;
  for (const Formula& formula : formulas) {
    outputs += fmt::format("{}: {}[4096], ", formula.name, formula.type);
    body += fmt::format("{}[i] = {}\n", formula.name, formula.value);
  }
  outputs.resize(outputs.size() - 2);
  return {std::move(name), fmt::format("kernel k(a: {0}[4096], b: {0}[4096]) -> ({1}) {{\n{2}}}", type, outputs, body),
          Filling::Extreme};
}

void add_casts(const std::vector<std::string>& types, std::vector<SelfTestCase>& cases) {
  for (const std::string& from : types) {
    std::vector<Formula> formulas;
    for (const std::string& to : types) formulas.push_back({"to_" + to, to, to + "(a[i])"});
    // A condition of one width that chooses between values of another.
    formulas.push_back({"chosen_byte", "u8", "where(bool(a[i]), u8(i), u8(7))"});
    formulas.push_back({"chosen_long", "i64", "where(bool(a[i]) && !bool(b[i]), i, -1)"});
    cases.push_back(elementwise("casts from " + from, from, formulas));
  }
}

void add_integer_arithmetic(const std::string& type, std::vector<SelfTestCase>& cases) {
  cases.push_back(elementwise("arithmetic of " + type, type,
                              {{"product", type, "a[i] * b[i] - a[i]"},
                               {"quotient", type, "a[i] // b[i]"},
                               {"remainder", type, "a[i] % b[i]"},
                               {"shifted", type, "(a[i] << (b[i] & 63)) ^ (a[i] >> (b[i] & 63))"},
                               {"extremes", type, "max(max(a[i], -b[i]), min(abs(a[i]), b[i]))"}}));
}

void add_maths(const std::string& type, std::vector<SelfTestCase>& cases) {
  const std::pair<std::string, std::vector<std::string>> groups[] = {
      {"roundings and roots", {"abs", "floor", "ceil", "round", "trunc", "sqrt", "rsqrt"}},
      {"exponentials", {"exp", "exp2", "expm1", "tanh", "sigmoid", "erf"}},
      {"logarithms", {"log", "log2", "log1p"}},
      {"trigonometry", {"sin", "cos", "tan", "asin", "acos", "atan"}}};
  for (const auto& [name, functions] : groups) {
    std::vector<Formula> formulas;
    for (const std::string& function : functions) formulas.push_back({function + "_of", type, function + "(a[i])"});
    cases.push_back(elementwise(fmt::format("{} of {}", name, type), type, formulas));
  }
  cases.push_back(elementwise("arithmetic of " + type, type,
                              {{"multiply_add", type, "a[i] * b[i] + b[i]"},
                               {"masked", type, fmt::format("a[i] * {}(i % 2)", type)},
                               {"ratio", type, "a[i] / b[i]"},
                               {"quotient", type, "a[i] // b[i]"},
                               {"remainder", type, "a[i] % b[i]"},
                               {"larger", type, "max(a[i], b[i])"},
                               {"is_less", "bool", "a[i] < b[i]"},
                               // A device may take a subnormal exponent for 0.
                               {"power", type, "pow(a[i], where(abs(b[i]) > 1e-30, b[i], 0))"},
                               {"angle", type, "atan2(a[i], b[i])"}}));
}

constexpr std::pair<std::string_view, std::string_view> kLaunches[] = {
    {"a map with a tail", "(x: f16[3, 1031], b: u8[1031]) -> (y: f16[3, 1031]) { y[n, d] = x[n, d] * f32(b[d]) }"},
    {"a transpose", "(x: f32[130, 260]) -> (y: f32[260, 130]) { y[j, i] = x[i, j] }"},
    {"a stencil",
     "(x: f32[64, 200]) -> (y: f32[64, 200]) { y[i, j] = (x[i - 1, j] ?? 0) + (x[i, j + 1] ?? 0) + x[i, j] }"},
    {"a gather", "(x: f16[100, 64], at: i32[500]) -> (y: f16[500, 64]) { y[n, d] = x[at[n], d] }"},
    {"a softmax of rows", R"((x: f32[64, 1000]) -> (y: f32[64, 1000]) {
       top[n] = max[d](x[n, d]); e[n, d] = exp(x[n, d] - top[n]); total[n] = sum[d](e[n, d])
       y[n, d] = e[n, d] / total[n] })"},
    {"an argmax of rows", "(x: f32[100, 333]) -> (y: i64[100]) { y[n] = argmax[d](x[n, d]) }"},
    {"a sum of columns", "(x: i32[3000, 96]) -> (y: i32[96]) { y[d] = sum[n](x[n, d]) }"},
    {"a sum of two million", "(x: u8[2000000]) -> (y: i32) { y = sum[i](x[i]) }"},
    {"scans of rows", "(x: i32[16, 5000]) -> (y: i32[16, 5000]) { y[n, d] = cumsum[d](x[n, d]) }"},
    {"a long scan", "(x: u8[300000]) -> (y: i32[300000]) { y[i] = cumsum[i](i32(x[i])) }"},
    {"a histogram", "(x: u8[100000]) -> (y: i32[256]) { y[x[i]] += 1 for i }"},
    {"a scatter of floats", "(x: f32[20000], at: u8[20000]) -> (y: f32[100]) { y[at[i]] += abs(x[i]) for i }"},
    {"a product of f32",
     "(a: f32[130, 200], b: f32[200, 140]) -> (c: f32[130, 140]) { c[i, j] = sum[k](a[i, k] * b[k, j]) }"},
    {"a product of f16",
     "(a: f16[256, 256], b: f16[256, 256]) -> (c: f32[256, 256]) { c[i, j] = sum[k](a[i, k] * b[j, k]) }"},
    {"a product of bf16",
     "(a: bf16[128, 256], b: bf16[256, 128]) -> (c: f32[128, 128]) { c[i, j] = sum[k](a[i, k] * b[k, j]) }"},
    {"a product of i8",
     "(a: i8[128, 256], b: i8[128, 256]) -> (c: i32[128, 128]) { c[i, j] = sum[k](a[i, k] * b[j, k]) }"},
    {"a convolution", R"((x: f16[2, 16, 16, 32], w: f16[64, 3, 3, 32]) -> (y: f32[2, 16, 16, 64]) {
       y[n, i, j, k] = sum[r, s, c]((x[n, i + r - 1, j + s - 1, c] ?? 0) * w[k, r, s, c]) })"},
    {"attention", R"((q: f16[2, 256, 64], k: f16[2, 256, 64], v: f16[2, 256, 64]) -> (o: f32[2, 256, 64]) {
       s[b, i, j] = sum[d](q[b, i, d] * k[b, j, d]) * 0.125; top[b, i] = max[j](s[b, i, j])
       e[b, i, j] = exp(s[b, i, j] - top[b, i]); total[b, i] = sum[j](e[b, i, j])
       o[b, i, d] = sum[j](f16(e[b, i, j]) * v[b, j, d]) / total[b, i] })"},
};

}  // namespace

std::vector<SelfTestCase> self_test_cases(bool has_f64) {
  std::vector<std::string> types = {"bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32"};
  if (has_f64) types.emplace_back("f64");
  std::vector<SelfTestCase> cases;
  add_casts(types, cases);
  add_integer_arithmetic("i32", cases);
  add_integer_arithmetic("u32", cases);
  add_maths("f32", cases);
  if (has_f64) add_maths("f64", cases);
  for (const auto& [name, kernel] : kLaunches) cases.push_back({std::string(name), "kernel k" + std::string(kernel)});
  return cases;
}

}  // namespace lanecast::command
