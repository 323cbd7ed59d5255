#include <fmt/core.h>

#include "floor/generators.h"

namespace lanecast::floor_tests {
namespace {

/// Writes statements, or leaves their formulas where they are used.
class Speller {
 public:
  explicit Speller(Dice& dice) : dice_(dice) {}

  /// A tensor at some indices.
  using Tensor = std::function<std::string(const std::string& at)>;

  /// `formula` is the value at the indices that it is given. The last of the statement's is `last`.
  Tensor step(const std::string& name, const std::string& outer, const std::string& last, const Tensor& formula) {
    if (dice_.below(3) == 0) return [=](const std::string& at) { return "(" + formula(at) + ")"; };
    const bool is_turned = dice_.below(4) == 0;
    const auto read = [=](const std::string& at) {
      return fmt::format("{}[{}]", name, is_turned ? at + ", " + outer : outer + ", " + at);
    };
    body += fmt::format("  {} = {}\n", read(last), formula(last));
    return read;
  }

  /// An index that no other has.
  std::string index() { return fmt::format("k{}", ++indices_); }

  std::string body;

 private:
  Dice& dice_;
  int indices_ = 0;
};

std::string attention(Dice& dice) {
  Speller speller(dice);
  const bool is_grid = dice.below(3) == 0;
  const bool is_turned = !is_grid && dice.toss();
  const bool is_base_two = dice.toss();
  const bool is_causal = !is_grid && dice.below(3) == 0;
  const bool has_lse = dice.toss();
  const auto keys = [&] { return is_grid ? speller.index() + ", " + speller.index() : speller.index(); };
  const std::string scale = dice.one_of({" * rsqrt(D)", " / sqrt(D)", " * 0.125"}) + (is_base_two ? " * 1.442695" : "");
  const bool swaps = dice.toss();
  const auto score = speller.step("s", "b, i", is_grid ? "y, x" : "j", [&](const std::string& at) {
    const std::string d = speller.index();
    const std::string query = "q[b, i, " + d + "]";
    const std::string key = is_turned ? fmt::format("k[b, {}, {}]", d, at) : fmt::format("k[b, {}, {}]", at, d);
    const std::string scaled = fmt::format("sum[{}]({} * {}){}", d, swaps ? key : query, swaps ? query : key, scale);
    return is_causal ? fmt::format("where({} <= i, {}, -inf)", at, scaled) : scaled;
  });
  const auto over = [&](const char* reduction, const Speller::Tensor& term) {
    const std::string at = keys();
    // Guarded reads give no extent.
    return fmt::format("{}[{}{}]({})", reduction, at, is_causal ? " < S" : "", term(at));
  };
  speller.body += fmt::format("  m[b, i] = {}\n", over("max", score));
  const std::string exp = is_base_two ? "exp2" : "exp";
  const std::string shift = dice.one_of({"{0}({1} - m[b, i])", "{0}(-(m[b, i] - {1}))", "{0}({1} + -m[b, i])"});
  const auto power = speller.step("e", "b, i", is_grid ? "y, x" : "j", [&](const std::string& at) {
    return fmt::format(fmt::runtime(shift), exp, score(at));
  });
  speller.body += fmt::format("  z[b, i] = {}\n", over("sum", power));
  speller.body += fmt::format("  l[b, i] = m[b, i] + {}(z[b, i])\n", is_base_two ? "log2" : "log");
  const std::size_t way = dice.below(4);
  const auto weighted = [&](const std::string& at) {
    const std::vector<std::string> weights = {power(at), power(at) + " / z[b, i]", "(1 / z[b, i]) * " + power(at),
                                              fmt::format("{}({} - l[b, i])", exp, score(at))};
    return dice.times("f16(" + weights[way] + ")", fmt::format("v[b, {}, d]", at));
  };
  const std::string output = fmt::format("  o[b, i, d] = {}{}\n", over("sum", weighted), way == 0 ? " / z[b, i]" : "");
  const std::string lse = has_lse ? "  lse[b, i] = l[b, i]\n" : "";
  const char* key_axes = is_grid ? "H, S // H" : "S";
  return fmt::format(
      "kernel k(q: f16[B, S, D], k: f16[B, {}], v: f16[B, {}, D], H: size) -> (o: f16[B, S, D]{}) {{\n{}{}}}\n",
      is_turned ? "D, S" : key_axes + std::string(", D"), key_axes, has_lse ? ", lse: f32[B, S]" : "", speller.body,
      dice.toss() ? output + lse : lse + output);
}

std::string variance(Dice& dice) {
  const auto total = [&](const std::string& term) {
    return fmt::format(fmt::runtime(dice.one_of({"mean[n, p]({})", "mean[p, n]({})", "sum[n](sum[p]({})) / f32(N * P)",
                                                 "sum[n, p]({}) * (1 / f32(N * P))"})),
                       term);
  };
  const std::string deviation = dice.one_of({"(x[n, c, p] - m[c])", "(m[c] - x[n, c, p])", "d[n, c, p]"});
  const std::string square = dice.one_of({deviation + " * " + deviation, "pow(" + deviation + ", 2)"});
  const bool has_mean = dice.toss();
  return fmt::format(
      "kernel k(x: f32[N, C, P]) -> (y: f32[C]{}) {{\n  m[c] = {}\n  d[n, c, p] = x[n, c, p] - m[c]\n  y[c] = {}\n}}\n",
      has_mean ? ", m: f32[C]" : "", total("x[n, c, p]"), total(square));
}

std::string product(Dice& dice) {
  const bool splits_depth = dice.below(3) == 0;
  const std::string depth = splits_depth ? "u * 8 + w" : "k";
  const std::string bound = splits_depth ? "u < K // 8, w < 8" : "k < K";
  const bool merges = dice.below(3) == 0;
  const std::string i = merges ? "p // N" : "i";
  const std::string j = merges ? "p % N" : "j";
  const bool turns_a = dice.toss();
  const bool turns_b = dice.toss();
  const auto read = [&](const char* name, bool turns, const std::string& side, const std::string& at) {
    return fmt::format("{}[{}, {}]", name, turns ? at : side, turns ? side : at);
  };
  std::string body;
  std::string term = dice.times(read("a", turns_a, i, depth), read("b", turns_b, j, depth));
  if (dice.below(3) == 0) {
    body = fmt::format("  t[r, c, q] = {}\n", dice.times(read("a", turns_a, "r", "q"), read("b", turns_b, "c", "q")));
    term = fmt::format("t[{}, {}, {}]", i, j, depth);
  }
  const std::string formula = fmt::format(
      fmt::runtime(dice.one_of({"sum[{}]({}) * 0.5", "sum[{}]({} * 0.5)", "sum[{}](0.5 * {})"})), bound, term);
  return fmt::format("kernel k(a: f16[{}], b: f16[{}]) -> (y: f32[{}]) {{\n{}  y[{}] = {}\n}}\n",
                     turns_a ? "K, M" : "M, K", turns_b ? "K, N" : "N, K", merges ? "M * N" : "M, N", body,
                     merges ? "p" : "i, j", formula);
}

std::string cross_entropy(Dice& dice) {
  Speller speller(dice);
  speller.body = fmt::format("  z[n, v] = sum[d]({})\n", dice.times("x[n, d]", "w[v, d]"));
  const bool is_least = dice.toss();
  speller.body += is_least ? "  m[n] = min[v](-z[n, v])\n" : "  m[n] = max[v](z[n, v])\n";
  const auto power = speller.step("e", "n", "v", [&](const std::string& at) {
    return fmt::format("exp(z[n, {}] {} m[n])", at, is_least ? "+" : "-");
  });
  const std::string each = fmt::format("log(sum[u]({})) {} m[n] - z[n, label[n]]", power("u"), is_least ? "-" : "+");
  const std::string last =
      dice.toss() ? "  loss = mean[n](" + each + ")\n" : "  l[n] = " + each + "\n  loss = mean[n](l[n])\n";
  return "kernel k(x: bf16[N, D], w: bf16[V, D], label: i32[N]) -> (loss: f32) {\n" + speller.body + last + "}\n";
}

}  // namespace

const std::vector<Family>& families() {
  static const std::vector<Family> all = {
      {"attention",
       attention,
       {{"B", 32}, {"S", 2048}, {"D", 64}, {"H", 32}},
       {{"B", 1}, {"S", 72}, {"D", 16}, {"H", 3}}},
      {"variance", variance, {{"N", 256}, {"C", 96}, {"P", 3136}}, {{"N", 9}, {"C", 2}, {"P", 3700}}},
      {"product", product, {{"M", 4096}, {"N", 2048}, {"K", 4096}}, {{"M", 24}, {"N", 16}, {"K", 40}}},
      {"cross_entropy", cross_entropy, {{"N", 16384}, {"V", 50257}, {"D", 256}}, {{"N", 70}, {"V", 75}, {"D", 32}}},
  };
  return all;
}

}  // namespace lanecast::floor_tests
