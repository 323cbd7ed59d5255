#include "schedule/emit/accumulator.h"

#include <algorithm>

namespace lanecast::schedule {
namespace {

/// An `f32` sum of n terms may be off by n × 2^-24 of their magnitudes, and the language allows 1e-4 in all.
constexpr int kStepsPerTier = 512;

/// Whether `next` strictly beats `best`. A NaN beats all but another.
ir::Expr beats(Reduction reduction, ir::Expr next, ir::Expr best) {
  const bool highest = reduction == Reduction::ArgMax;
  if (next->type.scalar == ScalarType::Bool)
    return highest ? ir::both(next, ir::negation(best)) : ir::both(best, ir::negation(next));
  if (!is_float(next->type.scalar)) return highest ? next > best : next < best;
  return ir::negation(ir::either(highest ? next <= best : next >= best, ir::call(ir::Op::IsNan, {best})));
}

}  // namespace

Partial lanes_of(const Partial& vector, int first, int lanes) {
  return {ir::slice(vector.value, first, lanes),
          vector.position ? ir::slice(vector.position, first, lanes) : ir::Expr()};
}

Partial named(ir::Writer& code, const Partial& partial) {
  const ir::Expr value = code.let("partial", partial.value);
  return {value, partial.position ? code.let("partial_at", partial.position) : ir::Expr()};
}

ir::Expr identity_of(ir::Pool& pool, Reduction reduction, ir::Type type) {
  return ir::constant_bits(pool, type, identity_bits(reduction, type.scalar));
}

Partial merge(Reduction reduction, const Partial& a, const Partial& b) {
  const bool logical = a.value->type.scalar == ScalarType::Bool;
  switch (reduction) {
    case Reduction::Sum: return {a.value + b.value};
    case Reduction::Product: return {a.value * b.value};
    case Reduction::Max: return {logical ? ir::either(a.value, b.value) : ir::max(a.value, b.value)};
    case Reduction::Min: return {logical ? ir::both(a.value, b.value) : ir::min(a.value, b.value)};
    default: {
      const ir::Expr ties_earlier = ir::both(ir::negation(beats(reduction, a.value, b.value)), b.position < a.position);
      const ir::Expr takes_b = ir::either(beats(reduction, b.value, a.value), ties_earlier);
      return {ir::select(takes_b, b.value, a.value), ir::select(takes_b, b.position, a.position)};
    }
  }
}

Partial merge_lanes(Reduction reduction, Partial vector) {
  for (int half = vector.value->type.lanes / 2; half > 0; half /= 2) {
    vector = merge(reduction, lanes_of(vector, 0, half), lanes_of(vector, half, half));
  }
  return vector;
}

Accumulator::Accumulator(ir::Writer& code, Reduction reduction, ir::Type type, double steps, ir::Expr first_position,
                         const std::string& prefix)
    : code_(code), reduction_(reduction) {
  const ir::Expr identity = identity_of(code.pool(), reduction, type);
  const bool is_sum = reduction == Reduction::Sum;
  tiers_.push_back(code.var(prefix + (is_sum                            ? "sum"
                                      : reduction == Reduction::Product ? "product"
                                                                        : "best"),
                            identity));
  if (is_sum && type.scalar == ScalarType::F32) {
    if (steps > 2 * kStepsPerTier) tiers_.push_back(code.var("block_sum", identity));
    if (steps > kStepsPerTier * kStepsPerTier) tiers_.push_back(code.var("outer_sum", identity));
  }
  if (is_arg(reduction)) {
    const bool is_narrower = first_position->type.lanes < type.lanes;
    position_ = code.var(prefix + "best_at", is_narrower ? ir::broadcast(first_position, type.lanes) : first_position);
  }
}

void Accumulator::add(const Partial& next) {
  const ir::Expr current = tiers_.front();
  if (reduction_ == Reduction::Sum && is_float(current->type.scalar) && next.value->op == ir::Op::Mul) {
    const int lanes = current->type.lanes;
    const ir::Expr a = code_.let("factor", next.value->operands[0]);
    const ir::Expr b = code_.let("factor", next.value->operands[1]);
    const auto part = [&](ir::Expr factor, int first) {
      return factor->type.lanes > lanes ? ir::slice(factor, first, lanes) : factor;
    };
    for (int first = 0; first < next.value->type.lanes; first += lanes)
      code_.assign(current, ir::fma(part(a, first), part(b, first), current));
  } else if (next.value->type.lanes > current->type.lanes) {
    const Partial vector = {code_.let("next", next.value), next.position};
    for (int n = 0; n < next.value->type.lanes; ++n) add(lanes_of(vector, n, 1));
  } else if (is_arg(reduction_)) {
    const ir::Expr better = code_.let("better", beats(reduction_, next.value, current));
    code_.assign(position_, ir::select(better, next.position, position_));
    code_.assign(current, ir::select(better, next.value, current));
  } else {
    code_.assign(current, merge(reduction_, {current}, next).value);
  }
}

void Accumulator::end_round(ir::Expr round, int steps) {
  std::int64_t period = std::max(kStepsPerTier / steps, 1);
  for (std::size_t n = 0; n + 1 < tiers_.size(); ++n, period *= kStepsPerTier) {
    code_.when(ir::equal(round % period, period - 1), [&] {
      code_.assign(tiers_[n + 1], tiers_[n + 1] + tiers_[n]);
      code_.assign(tiers_[n], identity_of(code_.pool(), reduction_, tiers_[n]->type));
    });
  }
}

Partial Accumulator::result() const {
  ir::Expr total = tiers_.front();
  for (std::size_t n = 1; n < tiers_.size(); ++n) total = total + tiers_[n];
  return named(code_, {total, position_});
}

}  // namespace lanecast::schedule
