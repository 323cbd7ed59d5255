#include "schedule/graph/shared_scale.h"

#include <algorithm>

#include "schedule/graph/factors.h"
#include "schedule/graph/product.h"

namespace lanecast::schedule {
namespace {

/// Fewer multiplications than this do not repay the test for infinity.
constexpr std::size_t kFewestInBlock = 8;
constexpr std::size_t kMostInBlock = 64;

std::vector<Term> addends_of(Term sum) {
  std::vector<Term> addends;
  for (std::vector<Term> pending = {sum}; !pending.empty() && addends.size() <= kMostInBlock;) {
    const Term next = pending.back();
    pending.pop_back();
    if (is_op(next, Op::Add)) {
      pending.insert(pending.end(), next->operands.rbegin(), next->operands.rend());
    } else {
      addends.push_back(next);
    }
  }
  return addends;
}

}  // namespace

std::optional<ScaledSum> with_shared_scale_out(Graph& graph, Term sum) {
  Terms& terms = graph.terms;
  if (sum->type != ScalarType::F32 || sum->has_reduction || sum->has_loop || sum->has_check) return std::nullopt;
  const std::vector<Term> addends = addends_of(sum);
  if (addends.size() < kFewestInBlock || addends.size() > kMostInBlock) return std::nullopt;
  std::vector<std::vector<Factor>> products;
  for (Term addend : addends) {
    products.push_back(factors_of(addend));
    if (!can_regroup(graph, products.back(), terms.number(std::ssize(addends)))) return std::nullopt;
  }
  std::vector<Factor> shared;
  for (const Factor& factor : std::vector(products.front())) {
    const auto has_it = [&](const std::vector<Factor>& own) { return std::ranges::find(own, factor) != own.end(); };
    if (factor.divides || lane_of(factor.value) || !std::ranges::all_of(products, has_it)) continue;
    for (std::vector<Factor>& own : products) own.erase(std::ranges::find(own, factor));
    shared.push_back(factor);
  }
  if (shared.empty()) return std::nullopt;

  Term total = nullptr;
  for (const std::vector<Factor>& own : products) {
    const Term next = product_of(terms, sum->type, own);
    total = total ? terms.combine(Reduction::Sum, total, next) : next;
  }
  const Term scale = product_of(terms, sum->type, shared);
  return ScaledSum{terms.binary(Op::Mul, total, scale),
                   graph.magnitudes(scale).may_be_infinite ? terms.test(Op::IsInf, {scale}) : terms.truth(false)};
}

}  // namespace lanecast::schedule
