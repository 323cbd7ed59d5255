#include "schedule/graph/factors.h"

#include <algorithm>

namespace lanecast::schedule {

std::vector<Factor> factors_of(Term term) {
  constexpr std::size_t kMostFactors = 16;
  std::vector<Factor> factors;
  std::vector<Factor> pending = {{term}};
  while (!pending.empty()) {
    const Factor next = pending.back();
    pending.pop_back();
    const bool comes_apart = !next.divides && (is_op(next.value, Op::Mul) || is_op(next.value, Op::Div));
    if (comes_apart && factors.size() + pending.size() < kMostFactors) {
      pending.insert(pending.end(), {{next.value->operands[1], next.value->op == Op::Div}, {next.value->operands[0]}});
    } else if (next.value->kind != Kind::Constant ||
               next.value->bits != identity_bits(Reduction::Product, term->type)) {
      factors.push_back(next);
    }
  }
  return factors;
}

Term product_of(Terms& terms, ScalarType type, const std::vector<Factor>& factors) {
  const Term one = terms.identity(Reduction::Product, type);
  Term total = one;
  for (const auto& [value, divides] : factors)
    total = total == one && !divides ? value : terms.binary(divides ? Op::Div : Op::Mul, total, value);
  return total;
}

std::vector<Factor> take_factors(std::vector<Factor>& factors, const std::function<bool(Term)>& is_wanted) {
  const auto first =
      std::stable_partition(factors.begin(), factors.end(), [&](const Factor& next) { return !is_wanted(next.value); });
  std::vector<Factor> taken(first, factors.end());
  factors.erase(first, factors.end());
  return taken;
}

bool is_scale(Term term) {
  constexpr double kMost = 1 << 20;
  if (!is_float(term->type)) return term->sizes_only && term->low > 0;
  if (term->kind == Kind::Constant) {
    const double value = float_value(term->type, term->bits);
    return value >= 1 / kMost && value <= kMost;
  }
  const auto is_simple_scale = [](Term operand) {
    return (operand->operands.size() < 2 || operand->sizes_only) && is_scale(operand);
  };
  const bool keeps_sign =
      is_op(term, Op::Cast) || is_op(term, Op::Sqrt) || is_op(term, Op::Rsqrt) || is_op(term, Op::Div);
  return keeps_sign && term->type == ScalarType::F32 && std::ranges::all_of(term->operands, is_simple_scale);
}

}  // namespace lanecast::schedule
