#include "schedule/terms/real_range.h"

#include <algorithm>

namespace lanecast::schedule {
namespace {

constexpr int kMostTermsSearched = 48;
/// Far more than one operation is off by, whether it is fused with another or is a driver's quick division.
constexpr double kRounding = 0x1p-20;
/// Well inside the normal numbers of `f32`, even for a reciprocal.
constexpr double kSmallest = 0x1p-100;
constexpr double kLargest = 0x1p100;

bool is_moderate(const RealRange& range) { return range.low > -kLargest && range.high < kLargest; }

double below(double value) {
  if (std::abs(value) >= kSmallest) return value - std::abs(value) * kRounding;
  return value < 0 ? -kSmallest : 0;
}

RealRange rounded(std::initializer_list<double> corners, bool may_be_nan) {
  const RealRange range = {below(std::min(corners)), -below(-std::max(corners)), may_be_nan};
  return is_moderate(range) ? range : RealRange();
}

RealRange arithmetic(Op op, const RealRange& a, const RealRange& b) {
  if (!is_moderate(a) || !is_moderate(b)) return {};
  const bool may_be_nan = a.may_be_nan || b.may_be_nan;
  switch (op) {
    case Op::Add: return rounded({a.low + b.low, a.high + b.high}, may_be_nan);
    case Op::Sub: return rounded({a.low - b.high, a.high - b.low}, may_be_nan);
    case Op::Mul: return rounded({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high}, may_be_nan);
    default:
      if (b.low < kSmallest) return {};
      return rounded({a.low / b.low, a.low / b.high, a.high / b.low, a.high / b.high}, may_be_nan);
  }
}

RealRange range_of(Term term, int& budget) {
  if (!is_float(term->type)) return rounded({static_cast<double>(term->low), static_cast<double>(term->high)}, false);
  if (size_of(term->type) < 4 || --budget < 0) return {};
  if (term->kind == Kind::Constant) {
    const double value = float_value(term->type, term->bits);
    return value == 0 || std::abs(value) >= kSmallest ? RealRange{value, value, false} : RealRange();
  }
  if (term->kind != Kind::Apply || term->op == Op::Bitcast) return {};
  const RealRange b = range_of(term->operands.back(), budget);
  const RealRange a = term->operands.size() > 1 ? range_of(term->operands.end()[-2], budget) : b;
  const bool may_be_nan = a.may_be_nan || b.may_be_nan;
  switch (term->op) {
    case Op::Cast: return rounded({a.low, a.high}, may_be_nan);
    case Op::Negate: return {-a.high, -a.low, may_be_nan};
    case Op::Abs: return {0, std::max(-a.low, a.high), may_be_nan};
    case Op::Floor: return {std::floor(a.low), std::floor(a.high), may_be_nan};
    case Op::Ceil: return {std::ceil(a.low), std::ceil(a.high), may_be_nan};
    case Op::Round: return {std::ceil(a.low - 0.5), std::floor(a.high + 0.5), may_be_nan};
    case Op::Min: return {std::min(a.low, b.low), std::min(a.high, b.high), may_be_nan};
    case Op::Max: return {std::max(a.low, b.low), std::max(a.high, b.high), may_be_nan};
    case Op::Where: return {std::min(a.low, b.low), std::max(a.high, b.high), may_be_nan};
    case Op::Sqrt: return a.low >= 0 ? rounded({std::sqrt(a.low), std::sqrt(a.high)}, may_be_nan) : RealRange();
    case Op::Rsqrt:
      return a.low > 0 && is_moderate(a) ? rounded({1 / std::sqrt(a.low), 1 / std::sqrt(a.high)}, may_be_nan)
                                         : RealRange();
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Div: return arithmetic(term->op, a, b);
    default: return {};
  }
}

}  // namespace

bool RealRange::fits(ScalarType type) const {
  return low > static_cast<double>(lowest_value(type) - 1) && high < static_cast<double>(highest_value(type) + 1);
}

RealRange real_range(Term term) {
  int budget = kMostTermsSearched;
  return range_of(term, budget);
}

}  // namespace lanecast::schedule
