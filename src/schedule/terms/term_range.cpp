#include "schedule/terms/term_range.h"

#include <algorithm>
#include <bit>

#include "schedule/terms/real_range.h"

namespace lanecast::schedule {
namespace {

/// Two exact values can be added without wrapping.
constexpr WideInt kExactLimit = (WideInt{1} << 62) - 1;

Interval times(Interval a, Interval b) {
  const auto corners = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
  return {std::min(corners), std::max(corners)};
}

std::optional<Interval> linear_range(const TermNode& node) {
  const auto constant = static_cast<std::int64_t>(node.bits);
  Interval total = {constant, constant};
  WideInt magnitude = total.magnitude();
  for (std::size_t n = 0; n < node.operands.size(); ++n) {
    const Interval part = times(*node.operands[n], {node.factors[n], node.factors[n]});
    magnitude += part.magnitude();
    if (magnitude > kExactLimit) return std::nullopt;
    total = {total.low + part.low, total.high + part.high};
  }
  return total;
}

std::optional<Interval> product_range(const TermNode& node) {
  Interval total = {1, 1};
  for (Term operand : node.operands) {
    total = times(total, *operand);
    if (total.magnitude() > kExactLimit) return std::nullopt;
  }
  return total;
}

/// The cast saturates, and makes 0 of NaN.
Interval truncated_range(const RealRange& range, ScalarType type) {
  const auto truncated = [&](double value) {
    return std::clamp(static_cast<WideInt>(std::clamp(value, -0x1p64, 0x1p64)), lowest_value(type),
                      highest_value(type));
  };
  const Interval numbers = {truncated(range.low), truncated(range.high)};
  return range.may_be_nan ? Interval{std::min<WideInt>(numbers.low, 0), std::max<WideInt>(numbers.high, 0)} : numbers;
}

std::optional<Interval> operation_range(const TermNode& node) {
  if (node.op == Op::Cast && is_integer(node.type) && is_float(node.operands[0]->type))
    return truncated_range(real_range(node.operands[0]), node.type);
  if (!is_integer(node.operands.back()->type) && node.operands.back()->type != ScalarType::Bool) return std::nullopt;
  const Interval a = *node.operands.front();
  Interval b = *node.operands.back();
  if (has_positive_divisor(&node)) b = {std::max<WideInt>(b.low, 1), std::max<WideInt>(b.high, 1)};
  switch (node.op) {
    case Op::Cast: return node.type == ScalarType::Bool ? std::nullopt : std::optional(a);
    case Op::Min: return Interval{std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::Max: return Interval{std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::Where: return Interval{std::min(node.operands[1]->low, b.low), std::max(node.operands[1]->high, b.high)};
    case Op::Add: return Interval{a.low + b.low, a.high + b.high};
    case Op::Sub: return Interval{a.low - b.high, a.high - b.low};
    case Op::Mul: return node.type != ScalarType::U64 ? product_range(node) : std::nullopt;
    case Op::ShiftRight: return Interval{std::min<WideInt>(a.low, 0), std::max<WideInt>(a.high, 0)};
    case Op::BitAnd: return b.low >= 0 ? std::optional(Interval{0, b.high}) : std::nullopt;
    case Op::BitXor:
    case Op::BitOr: {
      if (a.low < 0 || b.low < 0 || b.high > kExactLimit) return std::nullopt;
      return Interval{0, a.high | (static_cast<WideInt>(std::bit_ceil(static_cast<std::uint64_t>(b.high) + 1)) - 1)};
    }
    case Op::FloorDiv:
      if (b.low < 0) return std::nullopt;
      if (b.low == 0) return Interval{std::min<WideInt>(a.low, 0), std::max<WideInt>(a.high, 0)};
      return Interval{floor_quotient(a.low, a.low < 0 ? b.low : b.high),
                      floor_quotient(a.high, a.high < 0 ? b.high : b.low)};
    case Op::Mod:
      if (b.low < 0) return std::nullopt;
      return Interval{0, std::max<WideInt>(a.low < 0 ? b.high - 1 : std::min(a.high, b.high - 1), 0)};
    default: return std::nullopt;
  }
}

std::optional<Interval> known_range(const TermNode& node) {
  switch (node.kind) {
    case Kind::Constant: return Interval{integer_value(node.type, node.bits), integer_value(node.type, node.bits)};
    case Kind::Linear: return linear_range(node);
    case Kind::Product: return product_range(node);
    case Kind::Checked: return *node.operands[0];
    case Kind::Apply: return operation_range(node);
    default: return std::nullopt;
  }
}

}  // namespace

WideInt floor_quotient(WideInt a, WideInt b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

void set_range(TermNode& node) {
  if (is_float(node.type)) return;
  node.low = lowest_value(node.type);
  node.high = highest_value(node.type);
  const std::optional<Interval> known = known_range(node);
  if (known && known->low >= node.low && known->high <= node.high) {
    node.low = known->low;
    node.high = known->high;
  }
}

bool is_exact(Term term) { return term->low >= -kExactLimit && term->high <= kExactLimit; }

}  // namespace lanecast::schedule
