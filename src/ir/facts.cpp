#include "ir/facts.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace lanecast::ir {
namespace {

constexpr WideInt power_of_two(int exponent) { return WideInt{1} << exponent; }

/// Stands for any product too large to matter.
constexpr WideInt huge = power_of_two(100);

int trailing_zeros(WideInt value) { return std::countr_zero(static_cast<std::uint64_t>(value)); }
int significant_bits(WideInt value) { return std::bit_width(static_cast<std::uint64_t>(value)); }
Facts exactly(WideInt value) { return {value, value, trailing_zeros(value)}; }
Facts truth(bool always, bool never) { return {always ? 1 : 0, never ? 0 : 1}; }
bool never_zero(const Facts& a) { return a.low > 0 || a.high < 0; }
bool always_zero(const Facts& a) { return a.within(0, 0); }
WideInt magnitude(const Facts& a) { return std::max(a.high, -a.low); }
int shared_zeros(const Facts& a, const Facts& b) { return std::min(a.zero_bits, b.zero_bits); }

WideInt saturating_product(WideInt a, WideInt b) {
  const double estimate = static_cast<double>(a) * static_cast<double>(b);
  if (std::abs(estimate) < 0x1p99) return a * b;
  return estimate < 0 ? -huge : huge;
}

/// The bounds of an operation that is monotonic in each operand.
Facts at_corners(const Facts& a, const Facts& b, WideInt (*apply)(WideInt, WideInt)) {
  const auto [low, high] =
      std::minmax({apply(a.low, b.low), apply(a.low, b.high), apply(a.high, b.low), apply(a.high, b.high)});
  return {low, high};
}

Facts sum(const Facts& a, const Facts& b) { return {a.low + b.low, a.high + b.high, shared_zeros(a, b)}; }
Facts negated(const Facts& a) { return {-a.high, -a.low, a.zero_bits}; }

Facts product(const Facts& a, const Facts& b) {
  Facts result = at_corners(a, b, saturating_product);
  result.zero_bits = a.zero_bits + b.zero_bits;
  return result;
}

Facts quotient(const Facts& a, const Facts& b) {
  if (b.low <= 0) {
    if (b.low < 0) return {-magnitude(a), magnitude(a)};
    return {std::min<WideInt>(a.low, 0), std::max<WideInt>(a.high, 0)};
  }
  Facts result = at_corners(a, b, floor_divide);
  if (b.low == b.high && exact_log2(b.low)) result.zero_bits = std::max(a.zero_bits - b.zero_bits, 0);
  return result;
}

Facts remainder(const Facts& a, const Facts& b) {
  Facts result = {std::min<WideInt>(b.low + 1, 0), std::max<WideInt>(b.high - 1, 0), shared_zeros(a, b)};
  if (a.low >= 0 && b.low >= 0) result.high = std::min(result.high, a.high);
  return result;
}

/// What a `Native` operation may assume of an operand.
Facts assume(Facts a, WideInt least, WideInt most) {
  return {std::clamp(a.low, least, most), std::clamp(a.high, least, most), a.within(least, most) ? a.zero_bits : 0};
}

Facts shifted(bool left, const Facts& a, const Facts& count, int width) {
  const Facts valid = assume(count, 0, width - 1);
  const int least = static_cast<int>(valid.low);
  const int most = static_cast<int>(valid.high);
  const Facts scale = {power_of_two(least), power_of_two(most), least};
  const Facts result = left ? product(a, scale) : quotient(a, scale);
  if (count.within(0, width - 1)) return result;
  const Facts overshot = !left && a.low < 0 ? Facts{-1, 0} : exactly(0);
  return count.low >= width || count.high < 0 ? overshot : join(result, overshot);
}

Facts bitwise(Op op, const Facts& a, const Facts& b) {
  const int bits = significant_bits(std::max({a.high, b.high, ~a.low, ~b.low}));
  Facts result = {a.low < 0 || b.low < 0 ? -power_of_two(bits) : 0, power_of_two(bits) - 1, shared_zeros(a, b)};
  if (op == Op::BitAnd) {
    result.zero_bits = std::max(a.zero_bits, b.zero_bits);
    for (const Facts& side : {a, b}) {
      if (side.low >= 0) result = {0, std::min(result.high, side.high), result.zero_bits};
    }
  } else if (a.low >= 0 && b.low >= 0) {
    result.high = std::min(result.high, a.high + b.high);
    if (op == Op::BitOr) result.low = std::max(a.low, b.low);
  }
  return result;
}

Facts compared(Op op, const Facts& a, const Facts& b) {
  const bool same = a.low == b.high && a.high == b.low;
  const bool apart = a.high < b.low || b.high < a.low;
  switch (op) {
    case Op::Equal: return truth(same, apart);
    case Op::NotEqual: return truth(apart, same);
    case Op::Less: return truth(a.high < b.low, a.low >= b.high);
    default: return truth(a.high <= b.low, a.low > b.high);
  }
}

/// The facts of the result before it wraps.
Facts exact_facts(const Node& node) {
  const ScalarType type = node.type.scalar;
  const int width = bit_width(type);
  const Facts anything = Facts::of(type);
  switch (node.op) {
    case Op::Constant: return exactly(integer_value(type, node.bits));
    case Op::Variable: return node.variable->facts;
    case Op::LocalId:
    case Op::GroupId: return {0, node.count > 0 ? std::min<WideInt>(node.count - 1, anything.high) : anything.high};
    default: break;
  }
  if (info_of(node.op).typing == Typing::MaskComparison) return {-1, 0};
  const Type source = node.operands[0]->type;
  if (is_float(source.scalar)) return anything;

  const Facts& a = node.operands.front()->facts;
  const Facts& b = node.operands.back()->facts;
  switch (node.op) {
    case Op::Broadcast:
    case Op::Slice: return a;
    case Op::Ramp: return sum(a, product(b, {0, node.type.lanes - 1}));
    case Op::Concat: {
      Facts all = a;
      for (Expr part : node.operands) all = join(all, part->facts);
      return all;
    }
    case Op::Cast: return type == ScalarType::Bool ? truth(never_zero(a), always_zero(a)) : a;
    case Op::Bitcast: return source.lanes == node.type.lanes ? a : anything;
    case Op::LogicalAnd: return truth(never_zero(a) && never_zero(b), always_zero(a) || always_zero(b));
    case Op::LogicalOr: return truth(never_zero(a) || never_zero(b), always_zero(a) && always_zero(b));
    case Op::LogicalNot: return truth(always_zero(a), never_zero(a));
    case Op::Select:
    case Op::MaskSelect: return join(node.operands[1]->facts, b);
    case Op::Equal:
    case Op::NotEqual:
    case Op::Less:
    case Op::LessEqual: return compared(node.op, a, b);
    case Op::BitAnd:
    case Op::BitOr:
    case Op::BitXor: return bitwise(node.op, a, b);
    case Op::BitNot: return sum(negated(a), exactly(anything.low + anything.high));
    case Op::ShiftLeft:
    case Op::ShiftRight: return shifted(node.op == Op::ShiftLeft, a, b, width);
    case Op::NativeShiftLeft:
    case Op::NativeShiftRight: return shifted(node.op == Op::NativeShiftLeft, a, assume(b, 0, width - 1), width);
    case Op::Popcount:
    case Op::Clz: return {0, width};
    case Op::Negate: return negated(a);
    case Op::Abs: return {std::max<WideInt>({a.low, -a.high, 0}), magnitude(a), a.zero_bits};
    case Op::Sign: return {std::clamp<WideInt>(a.low, -1, 1), std::clamp<WideInt>(a.high, -1, 1)};
    case Op::Add: return sum(a, b);
    case Op::Sub: return sum(a, negated(b));
    case Op::Mul: return product(a, b);
    case Op::FloorDiv: return quotient(a, b);
    case Op::Mod: return remainder(a, b);
    case Op::NativeDiv: return quotient(assume(a, 0, anything.high), assume(b, 1, anything.high));
    case Op::NativeRem: return remainder(assume(a, 0, anything.high), assume(b, 1, anything.high));
    case Op::Min: return {std::min(a.low, b.low), std::min(a.high, b.high), shared_zeros(a, b)};
    case Op::Max: return {std::max(a.low, b.low), std::max(a.high, b.high), shared_zeros(a, b)};
    default: return anything;
  }
}

/// The bounds survive wrapping if both move by the same multiple of 2^width.
Facts wrapped(const Facts& exact, ScalarType type) {
  const Facts anything = Facts::of(type);
  const WideInt shift = integer_value(type, integer_bits(type, exact.low)) - exact.low;
  if (magnitude(exact) < huge / 2 && exact.high + shift <= anything.high) {
    return {exact.low + shift, exact.high + shift, exact.zero_bits};
  }
  return {anything.low, anything.high, exact.zero_bits};
}

}  // namespace

Facts Facts::of(ScalarType type) { return is_float(type) ? Facts{} : Facts{lowest_value(type), highest_value(type)}; }

void analyse_range(Node& node) {
  const ScalarType type = node.type.scalar;
  if (is_float(type)) return;
  const Facts exact = exact_facts(node);
  node.may_wrap = !exact.fits(type);
  node.facts = tighten(node.may_wrap ? wrapped(exact, type) : exact, type);
}

Facts facts_of_table(const Buffer& table) {
  if (is_float(table.element)) return {};
  Facts all = exactly(0);
  for (const std::uint64_t bits : table.table) all = join(all, exactly(integer_value(table.element, bits)));
  return tighten(all, table.element);
}

Facts tighten(Facts facts, ScalarType type) {
  if (is_float(type)) return {};
  const Facts limits = Facts::of(type);
  const int zeros = std::clamp(facts.zero_bits, 0, bit_width(type));
  const WideInt high = std::clamp(facts.high, limits.low, limits.high) >> zeros << zeros;
  const WideInt low = -(-std::clamp(facts.low, limits.low, limits.high) >> zeros << zeros);
  if (low < high) return {low, high, zeros};
  return exactly(std::max(high, limits.low));
}

Facts join(const Facts& a, const Facts& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high), shared_zeros(a, b)};
}

WideInt floor_divide(WideInt a, WideInt b) {
  if (b == 0) return 0;
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

std::optional<int> exact_log2(WideInt value) {
  if (value <= 0 || (value & (value - 1)) != 0) return std::nullopt;
  return trailing_zeros(value);
}

}  // namespace lanecast::ir
