#include "reference/bounds.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <utility>

#include "support/scalar.h"

namespace lanecast::frontend {
namespace {

using enum ScalarType;

constexpr double kF32RelativeError = 1e-5;
constexpr double kF32AbsoluteError = 1e-6;
constexpr double kF64Error = 1e-12;
constexpr double kDivisionUlps = 3;
constexpr double kSmallResultFactor = 10;
constexpr double kSmallestF16 = 0x1p-24;
/// Past this, an `f64` no longer tells neighbouring integers apart.
constexpr double kLargestExactInteger = 0x1p52;

struct Ball {
  double centre = 0;
  double radius = 0;

  bool may_be_zero() const { return radius > 0 && std::abs(centre) <= radius; }
};

double gap(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isnan(a - b) ? kUnbounded : std::abs(a - b);
}

bool is_binary(Op op) { return (op >= Op::Add && op <= Op::Max) || op == Op::Atan2 || op == Op::Pow; }

/// The spread of an operation that is monotonic in each operand on either side of 0.
double corner_spread(const Operation& operation, Ball a, Ball b, double result) {
  if (a.radius == 0 && b.radius == 0) return 0;
  std::array<Cell, 6> left{};
  std::array<Cell, 6> right{};
  std::array<Cell, 6> corners{};
  std::size_t count = 0;
  const std::array<double, 3> first = {a.centre - a.radius, a.centre + a.radius, 0};
  for (std::size_t i = 0; i < (a.radius == 0 ? 1U : a.may_be_zero() ? 3U : 2U); ++i) {
    for (int j = 0; j < (is_binary(operation.op) && b.radius > 0 ? 2 : 1); ++j) {
      left[count] = cell_of(first[i]);
      right[count++] = cell_of(j == 0 ? b.centre - b.radius : b.centre + b.radius);
    }
  }
  compute(operation, std::span(left).first(count), std::span(right).first(count), std::span(corners).first(count));
  double spread = 0;
  for (std::size_t i = 0; i < count; ++i) spread = std::max(spread, gap(result, number_of(operation.type, corners[i])));
  return spread;
}

/// How far the operands' radii can move an exact result.
double inherited_spread(const Operation& operation, Ball a, Ball b, double result) {
  const bool finite = std::isfinite(result);
  switch (operation.op) {
    case Op::Negate:
    case Op::Abs: return a.radius;
    case Op::Add:
    case Op::Sub:
      if (finite) return a.radius + b.radius;
      break;
    case Op::Mul:
      if (finite) return std::abs(a.centre) * b.radius + (std::abs(b.centre) + b.radius) * a.radius;
      break;
    case Op::Div:
    case Op::Atan2:
      if (b.may_be_zero() && (operation.op == Op::Div || std::abs(a.centre) <= a.radius)) return kUnbounded;
      break;
    case Op::Pow:
      if (a.centre - a.radius <= 0 && (b.may_be_zero() || (a.centre - a.radius < 0 && b.radius > 0))) return kUnbounded;
      break;
    case Op::Sin:
    case Op::Cos:
    case Op::Tan: {
      if (!finite) return 0;
      if (operation.op != Op::Tan) return std::min(a.radius, 2.0);
      if (std::abs(std::cos(a.centre)) <= a.radius) return kUnbounded;
      break;
    }
    default: break;
  }
  return corner_spread(operation, a, b, result);
}

/// The error that the operation itself may make, where its result is at most `size`.
double own_error(const Operation& operation, Ball a, Ball b, double result, double size) {
  const double epsilon = epsilon_of(operation.type);
  const bool exact_operands = a.radius == 0 && b.radius == 0;
  switch (operation.op) {
    case Op::Add:
    case Op::Sub: {
      const double addend = operation.op == Op::Add ? b.centre : -b.centre;
      if (exact_operands && result - a.centre == addend && result - addend == a.centre) return 0;
      return epsilon * std::max(size, std::abs(a.centre) + std::abs(addend));
    }
    case Op::Mul: {
      const bool is_exact = exact_operands && (operation.type == F32 ? a.centre * b.centre == result
                                                                     : std::fma(a.centre, b.centre, -result) == 0);
      const bool underflows = size < DBL_MIN && a.centre != 0 && b.centre != 0;
      return underflows ? DBL_MIN : is_exact ? 0 : epsilon * size;
    }
    case Op::Div: return kDivisionUlps * epsilon * size;
    default: break;
  }
  if (!is_maths_function(operation.op) || (result == 0 && !std::isfinite(a.centre))) return 0;
  if (int exponent = 0; operation.op == Op::Log2 && exact_operands && std::frexp(a.centre, &exponent) == 0.5) return 0;
  const double relative = (operation.type == F64 ? kF64Error : kF32RelativeError) * size;
  const double absolute = operation.type == F64 ? kF64Error : kF32AbsoluteError;
  // These come near 0 with no cancellation, so their small results keep their digits.
  const Op op = operation.op;
  const bool scales = op == Op::Sqrt || op == Op::Rsqrt || op == Op::Exp || op == Op::Exp2;
  const double underflow = operation.type == F64 ? DBL_MIN : FLT_MIN;
  return std::max(relative, scales ? std::min(absolute, kSmallResultFactor * relative + underflow) : absolute);
}

/// `//` and `%` are exact, but jump where the quotient passes a whole number.
double floor_division_radius(const Operation& operation, Ball a, Ball b, double result) {
  const ScalarType type = operation.type;
  const double epsilon = epsilon_of(type);
  // What is left of a division by so little may be subnormal.
  if (type == F32 && b.centre != 0 && std::abs(b.centre) * epsilon < FLT_MIN) a.radius += FLT_MIN;
  const Operation division{Op::FloorDiv, type, type, type};
  const double quotient = real_of(compute(division, cell_of(a.centre), cell_of(b.centre)));
  if (b.may_be_zero()) return kUnbounded;
  const double jump = corner_spread(division, a, b, quotient);
  if (!std::isfinite(result) || jump == kUnbounded) return jump == kUnbounded ? jump : 0;
  // A quotient too large to tell whole numbers apart is as good as a division.
  const bool is_coarse = std::abs(quotient) * epsilon > 0.125;
  if (operation.op == Op::FloorDiv) return jump + (is_coarse ? kDivisionUlps * epsilon * std::abs(quotient) : 0);
  if (a.radius == 0 && b.radius == 0) return 0;
  if (jump > 0 || is_coarse) return std::abs(b.centre) + b.radius;
  return a.radius + std::abs(quotient) * b.radius + epsilon * std::abs(result);
}

double real_radius(const Operation& operation, Ball a, Ball b, double result) {
  const ScalarType type = operation.type;
  if (a.radius == kUnbounded || b.radius == kUnbounded) return kUnbounded;
  if (operation.op == Op::FloorDiv || operation.op == Op::Mod) return floor_division_radius(operation, a, b, result);
  const double spread = inherited_spread(operation, a, b, result);
  // A product that overflows may stay finite inside a fused multiply-add.
  if (operation.op == Op::Mul && std::isinf(result) && std::isfinite(a.centre) && std::isfinite(b.centre))
    return kUnbounded;
  if (!std::isfinite(result) || spread == kUnbounded) return spread == kUnbounded ? spread : 0;
  const double radius = spread + own_error(operation, a, b, result, std::abs(result) + spread);
  return std::abs(result) + radius <= largest_of(type) ? radius : kUnbounded;
}

double test_radius(const Operation& operation, Ball a, Ball b) {
  const double reach = a.radius + b.radius;
  if (reach == kUnbounded) return 1;
  if (operation.op == Op::Cast) return a.may_be_zero() ? 1 : 0;
  if (is_comparison(operation.op)) return std::abs(a.centre - b.centre) <= reach ? 1 : 0;
  if (operation.op == Op::BitAnd || operation.op == Op::BitOr) {
    const Ball deciding{operation.op == Op::BitOr ? 1.0 : 0.0, 0};
    const auto decides = [&](Ball side) { return side.radius == 0 && side.centre == deciding.centre; };
    return decides(a) || decides(b) ? 0 : 1;
  }
  return is_float(operation.a_type) ? 0 : 1;
}

double integer_radius(const Operation& operation, Ball a, Ball b, double result) {
  double exact = result;
  double radius = kUnbounded;
  switch (operation.op) {
    case Op::Min:
    case Op::Max: return corner_spread({operation.op, F64, F64, F64}, a, b, result);
    case Op::Cast:
      if (operation.a_type == Bool) return 1;
      exact = a.centre;
      [[fallthrough]];
    case Op::Negate:
    case Op::Abs: radius = a.radius; break;
    case Op::Add:
    case Op::Sub:
    case Op::Mul: radius = inherited_spread(operation, a, b, result); break;
    default: break;
  }
  const bool wraps = exact - radius < static_cast<double>(lowest_value(operation.type)) ||
                     exact + radius > static_cast<double>(highest_value(operation.type));
  return wraps ? kUnbounded : radius;
}

double radius_of(const Operation& operation, Ball a, Ball b, double result) {
  const bool from_real = is_float(operation.a_type);
  const bool exact_operands = a.radius == 0 && b.radius == 0;
  if (operation.op == Op::Bitcast) return !exact_operands || std::isnan(a.centre) ? kUnbounded : 0;
  if (is_float(operation.type) && operation.op != Op::Cast) return real_radius(operation, a, b, result);
  if (exact_operands) return 0;
  const bool too_coarse = !from_real && std::max(std::abs(a.centre), std::abs(b.centre)) > kLargestExactInteger;
  if (too_coarse || a.radius == kUnbounded || b.radius == kUnbounded) return operation.type == Bool ? 1 : kUnbounded;
  if (operation.type == Bool) return test_radius(operation, a, b);
  if (!from_real && !is_float(operation.type)) return integer_radius(operation, a, b, result);
  return corner_spread({Op::Cast, operation.type, F64, F64}, a, a, result);
}

}  // namespace

double epsilon_of(ScalarType type) {
  return type == F32 ? FLT_EPSILON : type == F64 ? DBL_EPSILON : type == F16 ? 0x1p-10 : 0x1p-7;
}

double largest_of(ScalarType type) { return type == F64 ? DBL_MAX : FLT_MAX; }

double distance(ScalarType type, Cell a, Cell b) {
  if (is_float(type)) return gap(real_of(a), real_of(b));
  const bool a_is_less = type == U64 ? a < b : static_cast<std::int64_t>(a) < static_cast<std::int64_t>(b);
  return static_cast<double>(a_is_less ? b - a : a - b);
}

void bound_operation(const Operation& operation, const Column& a, const Column& b, Column& result) {
  const bool rounds = is_float(operation.type) && (operation.op != Op::Cast || is_float(operation.a_type));
  if (a.radii.empty() && b.radii.empty() && !rounds && operation.op != Op::Bitcast) return;
  const bool is_real = is_float(operation.type) && is_float(operation.a_type);
  const auto number = [=](ScalarType type, Cell cell) { return is_real ? real_of(cell) : number_of(type, cell); };
  for (std::size_t lane = 0; lane < result.size(); ++lane) {
    const Ball left{number(operation.a_type, a.values[lane]), a.radius(lane)};
    const Ball right{number(operation.b_type, b.values[lane]), b.radius(lane)};
    result.set_radius(lane, radius_of(operation, left, right, number(operation.type, result.values[lane])));
  }
  allow_flushing(operation.type, result);
}

void allow_rescaled_rounding(ScalarType type, const Column& operand, Column& result) {
  for (std::size_t lane = 0; lane < operand.radii.size(); ++lane) {
    const double value = real_of(result.values[lane]);
    const double inherited = operand.radii[lane];
    if (inherited == 0 || !std::isfinite(value)) continue;
    const double rounding = epsilon_of(type) * (std::abs(value) + inherited) + (type == F16 ? kSmallestF16 : 0);
    result.set_radius(lane, std::max(result.radius(lane), inherited + rounding));
  }
}

void settle_winners(const Column& terms, const Column& extremes, Column& result) {
  for (std::size_t lane = 0; lane < result.radii.size(); ++lane) {
    const double radius = terms.radius(lane);
    if (terms.values[lane] == extremes.values[lane] && radius == extremes.radius(lane) && radius < kUnbounded)
      result.radii[lane] = 0;
  }
}

void allow_flushing(ScalarType type, Column& column) {
  if (type != F32 && type != BF16) return;
  for (std::size_t lane = 0; lane < column.size(); ++lane) {
    const double size = std::abs(real_of(column.values[lane]));
    const double radius = column.radius(lane);
    if (size - radius < FLT_MIN && size + radius > 0) column.set_radius(lane, radius + FLT_MIN);
  }
}

SharedColumn with_unsigned_zeros(const SharedColumn& column, bool computed) {
  const auto is_blurred = [&](Cell cell) { return real_of(cell) == 0 && (computed || std::signbit(real_of(cell))); };
  if (std::none_of(column->values.begin(), column->values.end(), is_blurred)) return column;
  Column blurred = *column;
  for (std::size_t lane = 0; lane < blurred.size(); ++lane) {
    if (is_blurred(blurred.values[lane])) blurred.set_radius(lane, std::max(blurred.radius(lane), DBL_MIN));
  }
  return share(std::move(blurred));
}

Element either(ScalarType type, const Element& chosen, const Element& other) {
  double radius = std::max(chosen.radius, distance(type, chosen.value, other.value) + other.radius);
  if (chosen.fault || other.fault) radius = kUnbounded;
  return {chosen.value, type == Bool ? std::min(radius, 1.0) : radius};
}

}  // namespace lanecast::frontend
