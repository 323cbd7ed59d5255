#include "schedule/graph/magnitudes.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace lanecast::schedule {
namespace {

Magnitudes of_constant(double value) {
  if (value == 0 || !std::isfinite(value)) return {HUGE_VAL, 0, 0, std::isinf(value)};
  const int top = std::ilogb(value);
  int digits = 1;
  while (digits < DBL_MANT_DIG && std::fmod(std::ldexp(value, digits - 1 - top), 1) != 0) ++digits;
  return {std::ldexp(1, top + 1 - digits), std::abs(value), digits, false};
}

Magnitudes either(const Magnitudes& a, const Magnitudes& b) {
  return {std::min(a.quantum, b.quantum), std::max(a.most, b.most), std::max(a.digits, b.digits),
          a.may_be_infinite || b.may_be_infinite};
}

Magnitudes rounded(const Magnitudes& exact, ScalarType type) {
  if (exact.is_exact_in(type)) return exact;
  const Magnitudes limits = Magnitudes::of_type(type);
  const double most = exact.most * (1 + std::ldexp(1, -limits.digits));
  return {std::max(exact.quantum, limits.quantum), std::min(most, limits.most), std::min(exact.digits, limits.digits),
          exact.may_be_infinite || most > limits.most};
}

}  // namespace

Magnitudes Magnitudes::of_type(ScalarType type) {
  switch (type) {
    case ScalarType::F16: return {0x1p-24, 65504, 11, true};
    case ScalarType::BF16: return {0x1p-133, 0x1.fep127, 8, true};
    case ScalarType::F32: return {FLT_TRUE_MIN, FLT_MAX, FLT_MANT_DIG, true};
    default: return {DBL_TRUE_MIN, DBL_MAX, DBL_MANT_DIG, true};
  }
}

bool Magnitudes::is_exact_in(ScalarType type) const {
  const Magnitudes limits = of_type(type);
  return quantum >= limits.quantum && most <= limits.most && digits <= limits.digits;
}

bool Magnitudes::can_sum(double count) const { return quantum >= FLT_MIN && most * count <= FLT_MAX; }

Magnitudes magnitudes_of(Term term, const std::function<Magnitudes(Term)>& of_operand) {
  if (!is_float(term->type)) {
    const auto most = static_cast<double>(term->magnitude());
    return {1, most, most < 2 ? 1 : static_cast<int>(std::ceil(std::log2(most))), false};
  }
  if (term->kind == Kind::Constant) return of_constant(float_value(term->type, term->bits));
  const auto operand = [&](std::size_t n) { return of_operand(term->operands[n]); };
  if (term->kind == Kind::Checked) return operand(0);
  if (term->kind != Kind::Apply) return Magnitudes::of_type(term->type);
  switch (term->op) {
    case Op::Cast: return rounded(operand(0), term->type);
    case Op::Negate:
    case Op::Abs: return operand(0);
    case Op::Min:
    case Op::Max: return either(operand(0), operand(1));
    case Op::Where: return either(operand(1), operand(2));
    case Op::Mul: return rounded(operand(0) * operand(1), term->type);
    case Op::Add:
    case Op::Sub: {
      Magnitudes sum = either(operand(0), operand(1));
      sum.most = operand(0).most + operand(1).most;
      sum.digits = static_cast<int>(std::clamp(std::ceil(std::log2(sum.most / sum.quantum)), 1.0, 1e3));
      return rounded(sum, term->type);
    }
    default: return Magnitudes::of_type(term->type);
  }
}

}  // namespace lanecast::schedule
