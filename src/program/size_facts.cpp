#include "program/size_facts.h"

#include <algorithm>
#include <numeric>

namespace lanecast::frontend {
namespace {

using Monomial = SizeFacts::Monomial;
using Polynomial = SizeFacts::Polynomial;

/// Mistakes are simple. These keep a huge program's compile time linear, and coefficients far from overflow.
constexpr std::size_t kMostFacts = 64;
constexpr std::size_t kMostTerms = 16;
constexpr int kDeepestFormula = 6;
constexpr std::int64_t kLargestCoefficient = std::int64_t{1} << 30;

struct TooHard {};

void add_term(Polynomial& sum, const Monomial& monomial, std::int64_t coefficient) {
  const std::int64_t total = sum[monomial] += coefficient;
  if (total == 0) sum.erase(monomial);
  if (std::abs(total) > kLargestCoefficient || sum.size() > kMostTerms) throw TooHard();
}

Polynomial plus(Polynomial a, std::int64_t factor, const Polynomial& b) {
  for (const auto& [monomial, coefficient] : b) add_term(a, monomial, factor * coefficient);
  return a;
}

Polynomial expand(const SizeExpr& size, int depth = 0) {
  Polynomial result;
  const SizeOp op = size.op();
  if (const auto constant = size.constant()) {
    add_term(result, {}, std::max(*constant, -INT64_MAX));
    return result;
  }
  if (op < SizeOp::Add || op > SizeOp::Mul || depth == kDeepestFormula) return {{{size.to_string()}, 1}};
  const Polynomial a = expand(size.operands()[0], depth + 1);
  const Polynomial b = expand(size.operands()[1], depth + 1);
  if (op != SizeOp::Mul) return plus(a, op == SizeOp::Add ? 1 : -1, b);
  for (const auto& [left, left_coefficient] : a) {
    for (const auto& [right, right_coefficient] : b) {
      Monomial both;
      std::merge(left.begin(), left.end(), right.begin(), right.end(), std::back_inserter(both));
      add_term(result, both, left_coefficient * right_coefficient);
    }
  }
  return result;
}

std::int64_t take_term(Polynomial& from, const Monomial& monomial) {
  const auto term = from.extract(monomial);
  return term ? term.mapped() : 0;
}

Polynomial substituted(Polynomial in, const Monomial& monomial, const Polynomial& value) {
  const std::int64_t coefficient = take_term(in, monomial);
  return plus(std::move(in), coefficient, value);
}

}  // namespace

bool SizeFacts::assume(const SizeExpr& condition) {
  const SizeOp op = condition.op();
  const auto sides = condition.operands();
  if (op == SizeOp::And) return assume(sides[0]) && assume(sides[1]);
  if (op != SizeOp::Equal && op != SizeOp::Less && op != SizeOp::LessEqual) return true;
  try {
    Polynomial excess = plus(expand(sides[1]), -1, expand(sides[0]));
    if (op == SizeOp::Less) add_term(excess, {}, -1);
    for (const auto& [monomial, value] : solved_) excess = substituted(excess, monomial, value);
    const bool is_constant = excess.size() == excess.count({});
    if (is_constant) return op == SizeOp::Equal ? excess.empty() : take_term(excess, {}) >= 0;
    if (solved_.size() + at_least_zero_.size() >= kMostFacts) return true;
    at_least_zero_.push_back(excess);
    if (op == SizeOp::Equal) at_least_zero_.push_back(plus({}, -1, excess));
    return is_feasible() && (op != SizeOp::Equal || assume_zero(excess));
  } catch (const TooHard&) {
    return true;
  }
}

bool SizeFacts::assume_zero(const Polynomial& value) {
  Polynomial unknowns = value;
  const std::int64_t constant = take_term(unknowns, {});
  std::int64_t divisor = 0;
  for (const auto& term : unknowns) divisor = std::gcd(divisor, term.second);
  if (constant % divisor != 0) return false;
  for (const auto& [monomial, coefficient] : unknowns) {
    if (std::abs(coefficient) != divisor) continue;
    Polynomial solution;
    for (const auto& [other, factor] : value) {
      if (other != monomial) solution[other] = -factor / coefficient;
    }
    for (Polynomial& fact : at_least_zero_) fact = substituted(fact, monomial, solution);
    if (monomial.size() == 1 && never_negative_.contains(monomial[0])) at_least_zero_.push_back(solution);
    solved_.emplace_back(monomial, std::move(solution));
    break;
  }
  return is_feasible();
}

/// Looks for a fact, or a sum of two, that is always below 0.
bool SizeFacts::is_feasible() const {
  const auto is_negative = [&](const Polynomial& value) {
    const auto is_known = [&](const std::string& unknown) { return never_negative_.contains(unknown); };
    return value.contains({}) && std::all_of(value.begin(), value.end(), [&](const auto& term) {
             return term.second < 0 && std::all_of(term.first.begin(), term.first.end(), is_known);
           });
  };
  for (auto a = at_least_zero_.begin(); a != at_least_zero_.end(); ++a) {
    const auto conflicts = [&](const Polynomial& b) { return is_negative(plus(*a, 1, b)); };
    if (!a->empty() && std::any_of(a, at_least_zero_.end(), conflicts)) return false;
  }
  return true;
}

}  // namespace lanecast::frontend
