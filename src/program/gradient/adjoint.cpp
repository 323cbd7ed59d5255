#include "program/gradient/adjoint.h"

#include <algorithm>

namespace lanecast::frontend {
namespace {

bool is_within(const Indices& part, const Indices& whole) { return without(part, whole).empty(); }

/// A guard round a product of matrices would keep it off tiles, so each goes to the factors that have its indices.
Formula guarded_term(Rewriter& rewriter, const Adjoint& term) {
  const Formula product = term.value;
  if (term.guards.empty() || product.node().op != Op::Mul ||
      !are_matrix_factors(rewriter, product.operand(0), product.operand(1)))
    return term.masked();
  Adjoint factors[] = {{product.operand(0)}, {product.operand(1)}};
  for (const Formula& guard : term.guards) {
    bool is_taken = false;
    for (Adjoint& factor : factors) {
      if (!is_within(rewriter.free_indices(guard), rewriter.free_indices(factor.value))) continue;
      factor.guards.push_back(guard);
      is_taken = true;
    }
    if (!is_taken) return term.masked();
  }
  const auto finish = [&](const Adjoint& factor) {
    return rewriter.copy(factor.masked(), {}, factor.guards.size() < term.guards.size());
  };
  const Formula left = finish(factors[0]);
  return left * finish(factors[1]);
}

}  // namespace

Adjoint Adjoint::only_if(Formula condition) const {
  Adjoint narrower = *this;
  if (!condition.is(1)) narrower.guards.push_back(condition);
  return narrower;
}

Formula Adjoint::masked() const {
  const Formula condition = all_of(*value.builder, guards);
  return where(condition, value, value.like(0));
}

bool are_matrix_factors(Rewriter& rewriter, Formula a, Formula b) {
  const Indices& left = rewriter.free_indices(a);
  const Indices& right = rewriter.free_indices(b);
  return !is_within(left, right) && !is_within(right, left);
}

Adjoint summed(Rewriter& rewriter, const Adjoint& adjoint) {
  if (adjoint.pending.empty()) return adjoint;
  const auto inner = std::find_if(adjoint.guards.begin(), adjoint.guards.end(), [&](Formula guard) {
    return without(adjoint.pending, rewriter.free_indices(guard)) != adjoint.pending;
  });
  const Formula term = guarded_term(rewriter, {adjoint.value, {inner, adjoint.guards.end()}});
  return {.value = rewriter.reduce_over(Reduction::Sum, adjoint.pending, term),
          .guards = {adjoint.guards.begin(), inner},
          .is_sparse = adjoint.is_sparse || inner != adjoint.guards.end() || rewriter.any_varies(adjoint.pending)};
}

Adjoint merged(Rewriter& rewriter, std::span<const Adjoint> shares) {
  if (shares.size() == 1) return summed(rewriter, shares[0]);
  Adjoint a = merged(rewriter, shares.first(shares.size() / 2));
  Adjoint b = merged(rewriter, shares.subspan(shares.size() / 2));
  const auto [a_own, b_own] = std::mismatch(a.guards.begin(), a.guards.end(), b.guards.begin(), b.guards.end(),
                                            [](Formula x, Formula y) { return x.id == y.id; });
  Formulas guards(a.guards.begin(), a_own);
  a.guards.erase(a.guards.begin(), a_own);
  b.guards.erase(b.guards.begin(), b_own);
  if (!a.guards.empty() && !b.guards.empty()) {
    const Formula first = all_of(rewriter.builder(), a.guards);
    guards.push_back(either(first, all_of(rewriter.builder(), b.guards)));
  }
  const auto is_dense = [](const Adjoint& share) { return share.guards.empty() && !share.is_sparse; };
  const Formula first = a.masked();
  return {first + b.masked(), guards, {}, (a.is_sparse || b.is_sparse) && !is_dense(a) && !is_dense(b)};
}

Adjoint scaled(Rewriter& rewriter, const Adjoint& adjoint, Formula slope) {
  const Formula value = adjoint.value;
  if (adjoint.is_sparse && slope.node().op != Op::Constant && !are_matrix_factors(rewriter, value, slope)) {
    // A finite slope stays, so that the product can be differentiated again where the value only happens to be 0.
    const Formula is_finite = apply(Op::IsFinite, slope);
    const Formula counts = either(is_finite, apply(Op::NotEqual, value, 0));
    slope = where(counts, slope, slope.like(0));
  }
  return adjoint.with(value * slope);
}

}  // namespace lanecast::frontend
