#include "schedule/contraction/factors.h"

#include <utility>

#include "schedule/contraction/span.h"

namespace lanecast::schedule::contraction {
namespace {

constexpr std::size_t kMostFactors = 16;

Term one(Terms& terms, ScalarType type) { return terms.identity(Reduction::Product, type); }

}  // namespace

std::vector<Term> factors_of(Terms& terms, Term term) {
  std::vector<Term> factors;
  std::vector<Term> pending = {term};
  while (!pending.empty()) {
    const Term next = pending.back();
    pending.pop_back();
    const bool has_room = factors.size() + pending.size() < kMostFactors;
    if (has_room && is_op(next, Op::Mul)) {
      pending.insert(pending.end(), {next->operands[1], next->operands[0]});
    } else if (has_room && is_op(next, Op::Div) && next->operands[0] != one(terms, next->type)) {
      const Term reciprocal = terms.apply(Op::Div, next->type, {one(terms, next->type), next->operands[1]});
      pending.insert(pending.end(), {reciprocal, next->operands[0]});
    } else {
      factors.push_back(next);
    }
  }
  return factors;
}

Term product_of(Terms& terms, ScalarType type, const std::vector<Term>& factors) {
  Term total = nullptr;
  for (Term factor : factors) {
    const bool divides = is_op(factor, Op::Div) && factor->operands[0] == one(terms, type);
    total = !total ? factor
                   : terms.apply(divides ? Op::Div : Op::Mul, type, {total, divides ? factor->operands[1] : factor});
  }
  return total ? total : one(terms, type);
}

Term factor_out(Terms& terms, Term reduce) {
  if (reduce->reduction != Reduction::Sum) return reduce;
  std::vector<Term> inside;
  std::vector<Term> outside;
  for (Term factor : factors_of(terms, reduce->operands[0])) {
    (depends_on(factor, reduce->bound) ? inside : outside).push_back(factor);
  }
  if (outside.empty()) return reduce;
  std::vector<Term> operands = reduce->operands;
  operands[0] = product_of(terms, reduce->type, inside);
  return product_of(terms, reduce->type, joined({terms.rebuild(reduce, std::move(operands))}, outside));
}

}  // namespace lanecast::schedule::contraction
