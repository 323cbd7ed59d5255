// Gradients against central differences in f64, and the forms that they take.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "frontend/harness.h"
#include "lanecast/error.h"

namespace lanecast::frontend::testing {
namespace {

constexpr std::string_view kInputs = "x: f64[N], w: f64[3], m: f64[3, N], s: f64, at: i32[N]";
constexpr std::int64_t kLength = 7;
constexpr std::string_view kLibrary = R"(
  fn ramp(v) = where(v > 0, v * v, 0)
  kernel dot(a: f64[K], b: f64[K], by: f64 = 1) -> (c: f64) { c = by * sum[k](a[k] * b[k]) }
  kernel slope(a: f64[K], b: f64[K], by: f64) -> (da: f64[K], dby: f64) { l = dot(a, b, by); da, dby = grad(l * l, a, by) }
)";

std::vector<Numbers> sample_inputs() {
  std::minstd_rand engine(3);
  std::vector<Numbers> inputs;
  for (const std::int64_t count : {kLength, std::int64_t{3}, 3 * kLength, std::int64_t{1}}) {
    Numbers& values = inputs.emplace_back(count);
    for (double& value : values) value = static_cast<double>(engine() % 1'800'000) / 1e6 - 0.9;
  }
  inputs.push_back({2, 0, 2, 6, 1, 2, 4});
  return inputs;
}

Program gradient_program(const std::string& body, const Sizes& sizes, const std::string& functions = "") {
  return compile(fmt::format("{}{} kernel k({}) -> (dx: f64[N], dw: f64[3], dm: f64[3, N], ds: f64) {{ {}\n"
                             "dx, dw, dm, ds = grad(loss, x, w, m, s) }}",
                             kLibrary, functions, kInputs, body),
                 sizes);
}

/// `body` defines `loss`. Gives how many of the slopes are not 0.
int expect_right_gradient(const std::string& body, const std::string& functions = "") {
  SCOPED_TRACE(functions + body);
  const std::vector<Numbers> inputs = sample_inputs();
  const Program forward =
      compile(fmt::format("{}{} kernel k({}) -> (y: f64) {{ {}\ny = loss }}", kLibrary, functions, kInputs, body),
              {{"N", kLength}});
  Call fixed(gradient_program(body, {{"N", kLength}}, functions), inputs);
  Call dynamic(gradient_program(body, {}, functions), inputs, {kLength});
  fixed.run();
  dynamic.run();
  int moving = 0;
  for (int input = 0; input < 4; ++input) {
    for (std::size_t place = 0; place < inputs[input].size(); ++place) {
      const auto loss_at = [&](double step) {
        std::vector<Numbers> moved = inputs;
        moved[input][place] += step;
        return Call(forward, moved).run().number(0);
      };
      constexpr double kStep = 1e-6;
      const double above = loss_at(kStep);
      const double slope = (above - loss_at(-kStep)) / (2 * kStep);
      const double tolerance = 1e-5 * std::abs(slope) + 1e-7 * (1 + std::abs(above));
      const bool is_right = std::max(std::abs(fixed.number(place, input) - slope),
                                     std::abs(dynamic.number(place, input) - slope)) <= tolerance;
      EXPECT_NEAR(fixed.number(place, input), slope, tolerance) << "input " << input << ", element " << place;
      EXPECT_NEAR(dynamic.number(place, input), slope, tolerance) << "with a dynamic size";
      if (!is_right) return 1;
      moving += slope != 0 ? 1 : 0;
    }
  }
  return moving;
}

void expect_right_gradients(const std::vector<std::string>& bodies) {
  for (const std::string& body : bodies) EXPECT_GT(expect_right_gradient(body), 0) << body;
}

TEST(Gradient, OfEachOperation) {
  for (const char* formula : {"-a",
                              "abs(a)",
                              "a + b",
                              "a - b",
                              "a * b",
                              "a / b",
                              "a % b",
                              "a * (a // b)",
                              "min(a, b)",
                              "max(a, b)",
                              "clamp(a, -0.3, b)",
                              "a * sign(b)",
                              "a * round(3 * b)",
                              "a * floor(3 * b) * ceil(a) + trunc(a)",
                              "sqrt(a + 1)",
                              "rsqrt(a + 1)",
                              "exp(a)",
                              "exp2(a)",
                              "expm1(a)",
                              "log(a + 1)",
                              "log2(a + 1)",
                              "log1p(a)",
                              "sin(a)",
                              "cos(a)",
                              "tan(a)",
                              "asin(a)",
                              "acos(a)",
                              "atan(a)",
                              "atan2(a, b)",
                              "tanh(a)",
                              "sigmoid(a)",
                              "erf(a)",
                              "pow(a + 1, b)",
                              "pow(a, 2)",
                              "pow(a, 3)",
                              "where(a < b, a * a, b)",
                              "ramp(a - b)",
                              "a * i32(4 * b) + (a > b)"}) {
    const std::string function = fmt::format("fn f(a, b) = {}", formula);
    EXPECT_GT(expect_right_gradient("loss = sum[i](f(x[i], m[1, i]) * (i + s))", function), 0) << formula;
  }
}

TEST(Gradient, OfReductionsAndScans) {
  expect_right_gradients({
      "loss = sum[r, i](m[r, i] * x[i] * w[r]) + mean[i](x[i]) * s",
      "loss = max[i](x[i]) * min[r, i](m[r, i] * w[r])",
      "loss = prod[i](x[i] + s) + x[argmax[i](m[0, i])]",
      "loss = sum[r](sin(sum[i](m[r, i] * x[i])) * sum[i < N](s))",
      "loss = sum[i](sum[j < i](x[j] * m[0, i]) + mean[j < at[i] + 1, k < j + 1](x[k] * m[1, j]))",
      "loss = sum[i < N - 1](sum[j < at[i + 1] - at[i]](sin(x[at[i] + j]) * m[0, j]))",
      "c[r, i] = cumsum[i](m[r, i] * x[i]) * cumsum[r](w[r]); loss = sum[r, i](sin(c[r, i]))",
      "c[r, i] = cummax[i](m[r, i]) + cummin[i](x[i]); loss = sum[r, i](sin(c[r, i] * w[r]))",
      "c[r, i] = cumprod[i](m[r, i] + s); loss = sum[r, i](c[r, i] * x[i])",
      "c[i] = sum[j < at[i]](cumsum[i](x[i] * m[0, j])); loss = sum[i](sin(c[i]))",
      "c[r, i] = sort[i](m[r, i] * x[i]) + sort[r](w[r]); loss = sum[r, i](c[r, i] * i * r)",
      "top = max[i](x[i]); e[i] = exp(x[i] - top); loss = sum[i](e[i] * m[0, i]) / sum[i](e[i])",
      "top = max[i](x[i]); loss = sum[i](exp(x[i] - top) * m[0, i])",
      "top[r] = max[i](m[r, i]); loss = sum[r](top[2 - r] + log(sum[i](exp(m[r, i] - top[r]))) * w[r])",
      R"(top[r] = max[i](m[r, i]); e[r, i] = exp(m[r, i] - top[r])
         loss = sum[r, i](e[r, i] * x[i]) / sum[r, i](e[r, i]))",
  });
}

const std::vector<std::string>& gathering_reads() {
  static const std::vector<std::string> bodies = {
      "t[i < N] = sum[r](w[r] * (x[i + r - 1] ?\? s)); loss = sum[i](t[i] * t[i])",
      "t[i < (N + 1) // 2] = sum[r](w[r] * (x[2 * i + r - 1] ?\? 0)); loss = sum[i](t[i] * t[i])",
      "t[i < N // 2] = max[r < 2](x[2 * i + r]); loss = sum[i](sin(t[i]))",
      "t[i < 2] = x[i * (N - 4)] + x[i * (N - 7) + 1]; loss = sum[i < 2](sin(t[i]) * w[i])",
      "loss = sum[i](x[N - 1 - i] * m[2, i]) + x[0] * x[N - 1] + sum[r < 3](m[r, r] * m[r, 2 - r])",
      "t[k < 2 * N] = x[k // 2] * w[k % 3]; loss = sum[k](sin(t[k]))",
      "t[k < 21] = m[k // 7, k % 7]; loss = sum[r < 3, i < N](sin(t[r * N + i]) * x[i])",
      "t[r, i] = m[r, i - r] ?\? x[i] * w[r]; loss = sum[r, i](t[r, i] * t[r, i])",
      "t[i < N + 3] = where(i < N, sin(x[i]) * x[i], ramp(w[i - N])); loss = sum[i](t[i] * i)",
      "t[q < 3, i < N] = sum[r, j < 3](m[r, j + q] * (x[i + j] ?\? 0) * w[r]); loss = sum[q, i](sin(t[q, i]))",
      "loss = sum[r < 3](sin(m[r, at[r]]))",
      "t[i < N - 1] = ramp(x[i + 1]); u[i] = log(x[i]); loss = sum[i](t[i]) + sum[i](where(x[i] > 0, u[i], 0))",
  };
  return bodies;
}

TEST(Gradient, OfShiftedAndStridedReadsIsAGather) {
  expect_right_gradients(gathering_reads());
  for (const std::string& body : gathering_reads()) {
    for (const Sizes& sizes : {Sizes(), Sizes{{"N", kLength}}})
      EXPECT_EQ(std::ranges::count(gradient_program(body, sizes).tensors, TensorKind::Scatter, &Tensor::kind), 0)
          << body;
  }
}

TEST(Gradient, OfGathersAndScatters) {
  expect_right_gradients({
      "loss = sum[r, i](sin(m[r, at[i]]) * x[clamp(i - r, 0, N - 1)])",
      "loss = sum[i](where(at[i] < 3, w[at[i]] * x[i], m[at[i] - 4, i] ?\? s))",
      "loss = sum[i < N, j < i, r](m[r, at[i]] * sin(m[r, at[j]]))",
      "loss = sum[i < N, j < N - i, k < i + 1](sin(x[at[i + j]] * x[at[k]]) * (w[at[j]] ?\? s))",
      "t[i < N] = where(i < 5, sin(sum[r](x[i + r] * w[r])) + max[r < 3](x[i + r] * s), 0); loss = sum[i](t[i] * t[i])",
      "h: f64[N] = x; h[at[i]] += m[r, i] * w[r] for r, i; loss = sum[i](sin(h[i]))",
      "h: f64[3]; h[at[i]] += x[i] * s for i if at[i] < 3; loss = sum[i](sin(h[i]))",
      "h: f64[N] = x; h[2 * r] = w[r] * s for r; loss = sum[i](sin(h[i]))",
      "h: f64[N] = x; h[at[i]] = m[0, i] for i; loss = sum[i](sin(h[i]))",
      "h: f64[N] = x; h[at[i]] max= m[0, i] for i; loss = sum[i](sin(h[i]))",
      "h: f64[3]; h[at[i] % 3] min= x[i] for i; loss = sum[i](sin(h[i]))",
      "loss = sum[r < 3]([s, w[r], x[r]][r] * m[r, 0])",
  });
}

TEST(Gradient, OfRecurrences) {
  expect_right_gradients({
      "h: f64[3, N]; h[r, i] = m[r, i] * (h[r, i - 1] ?\? w[r]) + x[i]; loss = sum[r, i](sin(h[r, i]))",
      "h: f64[3, N]; h[r, i] = tanh(s * (h[r + 1, i] ?\? x[i]) + m[r, i]); loss = sum[i](h[0, i] * i)",
      "h: f64[N]; h[i] = where(i < 3, w[i % 3], h[i - 1] * h[i - 3] + x[i] * h[i - 1]); loss = h[N - 1] + h[4]",
      "h: f64[N]; h[i] = max[r](m[r, i] + w[r] * (h[i - 2] ?\? s)) + sum[r](sin((h[i - 1] ?\? 0) * w[r])); loss = h[6]",
      "h: f64[N]; h[i] = x[i] * (h[i - (N - 5)] ?\? s); loss = sum[i](h[i])",
      "h: f64[N]; h[i] = x[i] * sin(h[i - 1] ?\? s); g = grad(sum[i](h[i] * h[i]), x); loss = sum[i](g[i] * m[0, i])",
      "n[i] = loop[k < at[i]](t = 1.0) { t' = t * 1.5 }; loss = sum[i](sin(x[i] * n[i]))",
      "n[i] = loop[k < 9](c = 0, t = x[i]) while t < 2 { c' = c + 1; t' = t + 0.7 }; loss = sum[i](x[i] * n[i])",
  });
}

TEST(Gradient, OfCallsAndOfGradients) {
  expect_right_gradients({
      "loss = dot(x, m[1], s)",
      "g, by = slope(x, x, 2); loss = sum[i](g[i] * m[0, i]) + by",
      "t[i < N] = sum[r](w[r] * (x[i + r - 1] ?\? 0)); g = grad(sum[i](sin(t[i] * s)), x); loss = sum[i](g[i] * g[i])",
      R"(g = grad(sum[r, i](exp(m[r, at[i]] * w[r])) + prod[i](x[i]), m)
         h = grad(sum[r, i](g[r, i] * g[r, i]), w); loss = h[1])",
      "t[i] = x[i] * s; u[i] = sin(t[i]); g = grad(sum[i](u[i] * t[i]), t); loss = sum[i](g[i])",
  });
}

std::string gradient_of(const std::string& body, const Numbers& x) {
  return Call(compile(fmt::format("kernel k(x: f32[N]) -> (y: f32[N]) {{ {}; y = grad(loss, x) }}", body),
                      {{"N", std::ssize(x)}}),
              {x})
      .run()
      .text();
}

TEST(Gradient, AtKinksTiesAndZeros) {
  EXPECT_EQ(gradient_of("loss = max[i](x[i])", {3, 1, 3}), "0.5 0 0.5");
  EXPECT_EQ(gradient_of("loss = sum[i](max(x[i], 1) + abs(x[i]))", {0, 1, 2}), "0 1.5 2");
  EXPECT_EQ(gradient_of("c[i] = cummax[i](x[i]); loss = sum[i](c[i])", {1, 0, 1, 2}), "2.5 0 0.5 1");
  EXPECT_EQ(gradient_of("loss = prod[i](x[i])", {2, 0, 3}), "0 6 0");
  EXPECT_EQ(gradient_of("loss = prod[i](x[i])", {0, 0, 3}), "0 0 0");
  EXPECT_EQ(gradient_of("g = grad(prod[i](x[i]), x); loss = g[0]", {0, 0, 3}), "0 3 0");
  EXPECT_EQ(gradient_of("c[i] = cumprod[i](x[i]); loss = sum[i](c[i])", {2, 0, 3, 0}), "1 8 0 0");
  EXPECT_EQ(gradient_of("loss = sum[i](f16(x[i]) * f64(3))", {0.1}), "3");
  EXPECT_EQ(gradient_of("loss = 1.5", {1, 2}), "0 0");
}

TEST(Gradient, IsNotHarmedByWhatIsNotChosen) {
  EXPECT_EQ(gradient_of("loss = sum[i](where(x[i] > 0, sqrt(x[i]), 0))", {-1, 0, 4}), "0 0 0.25");
  EXPECT_EQ(gradient_of("r[i] = sqrt(x[i]); loss = sum[i](where(x[i] > 0, r[i], 0))", {-1, 0, 4}), "0 0 0.25");
  EXPECT_EQ(gradient_of("r[i] = sqrt(x[i]); loss = r[2] + max[i](r[i])", {0, 0, 4}), "0 0 0.5");
  EXPECT_EQ(gradient_of("r[i] = sqrt(x[i]); loss = sum[j < 2](r[i32(x[2]) // 2])", {-1, 0, 4}), "0 0 0.5");
  EXPECT_EQ(gradient_of("a = [[1, 2], [nan, inf]]; z[n, v < 3] = sum[d](a[n, d] * x[d + 2 * v]);"
                        "loss = sum[n, v](where(n == 0, z[n, v], 0))",
                        {1, 1, 1, 1, 1, 1}),
            "1 2 1 2 1 2");
}

TEST(Gradient, ReportsASubscriptOutOfRange) {
  for (const char* body : {"loss = x[i32(x[0])]", "loss = sum[i](x[i32(x[i])])"}) {
    const auto run = [&] { gradient_of(body, {9, 0}); };
    EXPECT_THAT(
        run, ::testing::ThrowsMessage<Error>(::testing::HasSubstr("'x' is out of range for its shape [2]: it is 9")));
  }
}

TEST(Gradient, OfASoftmaxLeavesOutItsMaximum) {
  for (const char* loss :
       {"sum[r](sum[i](f16(e[r, i]) * x[i]) / sum[i](e[r, i]))", "sum[r](top[r] + log(sum[i](e[r, i])))"}) {
    const Program program =
        gradient_program(fmt::format("top[r] = max[i](m[r, i]); e[r, i] = exp(m[r, i] - top[r]); loss = {}", loss), {});
    EXPECT_EQ(std::ranges::count(program.nodes, Op::Equal, &Node::op), 0) << loss;
  }
}

TEST(Gradient, OfAWholeKernelTakesItsOutputsGradients) {
  const ParsedFile file =
      vjp(parse({"test.lc",
                 "kernel k(x: f32[N], n: i32, a: f32 = 2, dy: i32 = 0) -> (y: f32[N], c: i32, t: f32) {"
                 "dx = n * a; y[i] = x[i] * dx; c = n; t = sum[i](x[i] * x[i]) }"}),
          0);
  std::string names;
  for (const auto* parameters : {&file.kernels->back().inputs, &file.kernels->back().outputs}) {
    for (const DeclaredParameter& parameter : *parameters) names += parameter.name + " ";
  }
  EXPECT_EQ(names, "x n a dy dy_ dt dx da ");
  Call call(elaborate(file, 1, {.types = {}, .sizes = {2}}), {{1, 2}, {3}, {}, {}, {10, 100}, {0.5}});
  EXPECT_EQ(call.run().text(0), "61 602");
  EXPECT_EQ(call.text(1), "630");
}

/// Chains of maps, reductions, scans, recurrences and scatters over vectors and matrices, with every kind of subscript.
class RandomBody {
 public:
  explicit RandomBody(unsigned seed) : engine_(seed * 7919 + 1) {}

  std::string text() {
    std::string body;
    for (int n = 0; n < 3; ++n) {
      const std::string name = fmt::format("t{}", n);
      const bool is_matrix = engine_() % 2 == 0;
      open_ = {"i"};
      if (is_matrix) open_.emplace_back("r");
      if (engine_() % 5 == 0) {
        body += fill(name + ": f64[N] = x; " + name + "[@ % N] " + pick({"+=", "+=", "max="}) + " $ + i for i < N" +
                         (is_matrix ? ", r < 3" : "") + pick({"", " if at[i] != 2"}),
                     2) +
                "\n";
      } else if (engine_() % 5 == 0) {
        const std::string earlier =
            fmt::format("({}[{}i {}] ?\? $)", name, is_matrix ? "r, " : "", pick({"- 1", "- 1", "+ 1", "- 2"}));
        body += fmt::format("{0}: f64[{1}N]\n{0}[{2}i] = ", name, is_matrix ? "3, " : "", is_matrix ? "r, " : "") +
                fill(pick({"$ + tanh($) * " + earlier, "sin(" + earlier + " + $)"}), 1) + "\n";
      } else {
        const std::string value = pick({"$", "$", "$", "cumsum[i]($)", "cummax[i]($)", "sort[i]($)"});
        body += name + (is_matrix ? "[r < 3, i < N] = " : "[i < N] = ") + fill(value, 3) + "\n";
      }
      (is_matrix && body.find(name + ": f64[N] =") == std::string::npos ? matrices_ : vectors_).push_back(name);
    }
    open_ = {"i", "r"};
    return body + fmt::format("loss = sum[r < 3, i < N](atan({}[i] + {}[r, i] + r) * {})", vectors_.back(),
                              matrices_.back(), value(1));
  }

 private:
  std::string pick(const std::vector<std::string>& choices) { return choices[engine_() % choices.size()]; }

  /// '$' is a value, '@' a subscript, and '#' an index.
  std::string fill(const std::string& pattern, int depth) {
    std::string text;
    for (const char c : pattern) {
      text += c == '$'   ? value(depth)
              : c == '#' ? pick(open_)
              : c == '@' ? fill(pick({"#", "#", "(# + # - 1)", "(2 * # - #)", "(# // 2)", "(3 * # + #)", "(N - 1 - #)",
                                      "at[# % N]", "1"}),
                                0)
                         : std::string(1, c);
    }
    return text;
  }

  std::string value(int depth) {
    if (depth == 0) {
      const std::string vector = pick(vectors_);
      const std::string matrix = pick(matrices_);
      return fill(pick({"s", "w[# % 3]", vector + "[i]", "(" + vector + "[@] ?\? s)", vector + "[@ % N]",
                        "(" + matrix + "[@, @] ?\? 0.25)", matrix + "[# % 3, i]"}),
                  0);
    }
    if (engine_() % 4 != 0) {
      return fill(pick({"($ + $)", "($ - $)", "($ * $)", "($ / (2 + sin($)))", "tanh($)", "max($, $ + 0.01)",
                        "where(@ < #, $, $)", "ramp($)"}),
                  depth - 1);
    }
    const std::string index = fmt::format("k{}", open_.size());
    const std::string head =
        fill(pick({"sum", "sum", "max", "prod"}) + "[" + index + " < " + pick({"2", "3", "# % 3 + 1"}) + "]", 0);
    open_.push_back(index);
    const std::string term = value(depth - 1);
    open_.pop_back();
    return fmt::format("{}({} + 0.1 * {})", head, term, index);
  }

  std::minstd_rand engine_;
  std::vector<std::string> open_;
  std::vector<std::string> vectors_ = {"x"};
  std::vector<std::string> matrices_ = {"m"};
};

TEST(Gradient, OfRandomPrograms) {
  constexpr int kPrograms = 150;
  int moving = 0;
  for (int seed = 0; seed < kPrograms; ++seed) moving += expect_right_gradient(RandomBody(seed).text());
  EXPECT_GT(moving, 10 * kPrograms);
}

}  // namespace
}  // namespace lanecast::frontend::testing
