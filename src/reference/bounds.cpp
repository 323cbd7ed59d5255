#include "reference/bounds.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

#include "support/scalar.h"

namespace lanecast::frontend {
namespace {

using enum ScalarType;

constexpr double kF32RelativeError = 1e-5;
constexpr double kF32AbsoluteError = 1e-6;
constexpr double kF64Error = 1e-12;
constexpr double kDivisionUlps = 3;
constexpr double kLargestAngle = 0x1p20;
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
      if (a.centre - a.radius < 0 && b.radius > 0) return kUnbounded;
      break;
    case Op::Sin:
    case Op::Cos:
    case Op::Tan: {
      if (!finite) return 0;
      if (std::abs(a.centre) + a.radius > kLargestAngle) return kUnbounded;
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
    case Op::Mul: return exact_operands && std::fma(a.centre, b.centre, -result) == 0 ? 0 : epsilon * size;
    case Op::Div: return kDivisionUlps * epsilon * size;
    default: break;
  }
  if (operation.op < Op::Sqrt || (result == 0 && !std::isfinite(a.centre))) return 0;
  return operation.type == F64 ? kF64Error * std::max(size, 1.0)
                               : std::max(kF32RelativeError * size, kF32AbsoluteError);
}

double real_radius(const Operation& operation, Ball a, Ball b, double result);

Ball step(Op op, ScalarType type, Ball a, Ball b) {
  const Operation operation{op, type, type, type};
  const double result = real_of(compute(operation, cell_of(a.centre), cell_of(b.centre)));
  return {result, real_radius(operation, a, b, result)};
}

double real_radius(const Operation& operation, Ball a, Ball b, double result) {
  const ScalarType type = operation.type;
  if (a.radius == kUnbounded || b.radius == kUnbounded) return kUnbounded;
  if (operation.op == Op::FloorDiv || operation.op == Op::Mod) {
    const Ball quotient = step(Op::Div, type, a, b);
    const Ball whole = step(Op::Floor, type, quotient, quotient);
    return operation.op == Op::FloorDiv ? whole.radius : step(Op::Sub, type, a, step(Op::Mul, type, b, whole)).radius;
  }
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
  if (a.radii.empty() && b.radii.empty() && !is_float(operation.type) && operation.op != Op::Bitcast) return;
  for (std::size_t lane = 0; lane < result.size(); ++lane) {
    const Ball left{number_of(operation.a_type, a.values[lane]), a.radius(lane)};
    const Ball right{number_of(operation.b_type, b.values[lane]), b.radius(lane)};
    result.set_radius(lane, radius_of(operation, left, right, number_of(operation.type, result.values[lane])));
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

void allow_flushing(ScalarType type, Column& column) {
  if (type != F32 && type != BF16) return;
  for (std::size_t lane = 0; lane < column.size(); ++lane) {
    const double size = std::abs(real_of(column.values[lane]));
    const double radius = column.radius(lane);
    if (size - radius < FLT_MIN && size + radius > 0) column.set_radius(lane, radius + FLT_MIN);
  }
}

Column with_unsigned_zeros(Column column, bool computed) {
  for (std::size_t lane = 0; lane < column.size(); ++lane) {
    const double value = real_of(column.values[lane]);
    if (value == 0 && (computed || std::signbit(value)))
      column.set_radius(lane, std::max(column.radius(lane), DBL_MIN));
  }
  return column;
}

Element either(ScalarType type, const Element& chosen, const Element& other) {
  double radius = std::max(chosen.radius, distance(type, chosen.value, other.value) + other.radius);
  if (chosen.fault != 0 || other.fault != 0) radius = kUnbounded;
  return {chosen.value, type == Bool ? std::min(radius, 1.0) : radius, 0};
}

}  // namespace lanecast::frontend
