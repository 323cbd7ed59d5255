// Terms of sizes as the host's formulas. Those are trees, so what a term shares is written out at each use.

#include <algorithm>
#include <utility>

#include "program/size_ops.h"
#include "schedule/terms/term.h"
#include "support/fail.h"

namespace lanecast::schedule {
namespace {

struct Monomial {
  std::vector<Term> atoms;
  std::int64_t factor = 1;
};

/// The atom that most of the monomials have, or null if no two share one.
Term commonest_atom(std::span<const Monomial> monomials) {
  std::unordered_map<Term, int> counts;
  Term commonest = nullptr;
  int most = 1;
  for (const Monomial& monomial : monomials) {
    for (std::size_t n = 0; n < monomial.atoms.size(); ++n) {
      const Term atom = monomial.atoms[n];
      if (contains(std::span(monomial.atoms).first(n), atom) || ++counts[atom] <= most) continue;
      commonest = atom;
      most = counts[atom];
    }
  }
  return commonest;
}

SizeExpr product_formula(std::span<const Term> atoms) {
  std::vector<SizeExpr> factors;
  for (Term atom : atoms) factors.push_back(to_size_expr(atom));
  return product(factors);
}

/// The algebra multiplies sums out, which copies a long atom into every monomial. This takes it out again.
SizeExpr factored_formula(std::vector<Monomial> monomials) {
  SizeExpr total = 0;
  while (const Term common = commonest_atom(monomials)) {
    std::vector<Monomial> quotient;
    for (Monomial& monomial : std::exchange(monomials, {})) {
      const auto at = std::find(monomial.atoms.begin(), monomial.atoms.end(), common);
      const bool has_it = at != monomial.atoms.end();
      if (has_it) monomial.atoms.erase(at);
      (has_it ? quotient : monomials).push_back(std::move(monomial));
    }
    total = total + to_size_expr(common) * factored_formula(std::move(quotient));
  }
  for (const Monomial& monomial : monomials) total = total + product_formula(monomial.atoms) * monomial.factor;
  return total;
}

}  // namespace

SizeExpr to_size_expr(Term term) {
  if (!term->sizes_only) bug("the host was asked for a value that depends on more than sizes");
  switch (term->kind) {
    case Kind::Constant: return static_cast<std::int64_t>(term->bits);
    case Kind::Size: return term->size;
    case Kind::Product: return product_formula(term->operands);
    case Kind::Linear: {
      std::vector<Monomial> monomials;
      for (const auto& [atom, factor] : Sum(term).parts) monomials.push_back({atoms_of(atom), factor});
      return factored_formula(std::move(monomials)) + static_cast<std::int64_t>(term->bits);
    }
    default: break;
  }
  std::vector<SizeExpr> operands;
  for (Term operand : term->operands) operands.push_back(to_size_expr(operand));
  if (term->op == Op::Not) return SizeExpr::make(SizeOp::Equal, {operands[0], 0});
  return SizeExpr::make(*frontend::size_op_of(term->op), std::move(operands));
}

}  // namespace lanecast::schedule
