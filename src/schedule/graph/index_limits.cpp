#include "schedule/graph/index_limits.h"

#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

constexpr std::int64_t kNarrowLimit = Assumptions::kNarrowLimit;

/// Tested in order, and nested only as deep as their logarithm.
SizeExpr conjunction(std::span<const SizeExpr> conditions) {
  if (conditions.size() <= 1) return conditions.empty() ? 1 : conditions.front();
  const std::size_t half = (conditions.size() + 1) / 2;
  return SizeExpr::make(SizeOp::And, {conjunction(conditions.first(half)), conjunction(conditions.subspan(half))});
}

}  // namespace

SizeExpr IndexLimits::condition() const { return conjunction(conditions_); }

void IndexLimits::limit(Term count) {
  if (!assumptions_.narrow || count->kind == Kind::Constant || !limited_.insert(count).second) return;
  // A grid is often a count under a long condition, and bounding the count alone is as good.
  const Term atom =
      count->kind == Kind::Linear && count->operands.size() == 1 && count->bits == 0 ? count->operands[0] : count;
  if (is_op(atom, Op::Where) && is_constant(atom->operands[2], 0)) {
    limit(terms_.mul(atom->operands[1], atom == count ? 1 : count->factors[0]));
    return;
  }
  require_at_most(count, kNarrowLimit);
  if (count->low < -kNarrowLimit && count->kind != Kind::Product)
    conditions_.push_back(SizeExpr::make(SizeOp::LessEqual, {-kNarrowLimit, to_size_expr(count)}));
}

void IndexLimits::require_at_most(Term count, std::int64_t most) {
  if (count->high > most && bounded_.emplace(count, most).second)
    conditions_.push_back(SizeExpr::make(SizeOp::LessEqual, {to_size_expr(count), most}));
}

bool IndexLimits::assume_positive(Term count) {
  if (assumptions_.narrow) require_at_most(terms_.mul(count, -1), -1);
  return assumptions_.narrow || count->low >= 1;
}

Term IndexLimits::as_one_size(const std::string& name, Term count, Term length, std::int64_t granule) {
  if (constant_of(count)) return count;
  limit(length);
  // Like groups share the leaf, and with it the conditions on it.
  Term& leaf = leaves_[{name, count, granule}];
  if (!leaf)
    leaf = terms_.size(name, to_size_expr(count), count->low > 0 ? 1 : 0, assumptions_.index_limit() / granule,
                       typical(count));
  return leaf;
}

ScalarType IndexLimits::index_type(Term count) {
  if (count->high <= kNarrowLimit) return ScalarType::I32;
  const Term most = terms_.upper_bound(count);
  if (!assumptions_.narrow || most->kind == Kind::Constant) return ScalarType::I64;
  limit(most);
  return ScalarType::I32;
}

Term IndexLimits::chunk_axis(std::string name, Term count, int lanes) {
  const Term most = terms_.upper_bound(count);
  if (most->kind == Kind::Constant) return terms_.axis(std::move(name), most);
  limit(terms_.mul(most, lanes));
  return terms_.axis(std::move(name), most, assumptions_.index_limit() / lanes);
}

}  // namespace lanecast::schedule
