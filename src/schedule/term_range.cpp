#include "schedule/term_range.h"

#include <algorithm>
#include <bit>

namespace lanecast::schedule {
namespace {

/// Two exact values can be added without wrapping.
constexpr WideInt kExactLimit = (WideInt{1} << 62) - 1;

struct Range {
  WideInt low = 0;
  WideInt high = 0;

  WideInt magnitude() const { return std::max(-low, high); }
};

Range range_of(Term term) { return {term->low, term->high}; }

Range times(Range a, Range b) {
  const auto corners = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
  return {std::min(corners), std::max(corners)};
}

std::optional<Range> linear_range(const TermNode& node) {
  const auto constant = static_cast<std::int64_t>(node.bits);
  Range total = {constant, constant};
  WideInt magnitude = total.magnitude();
  for (std::size_t n = 0; n < node.operands.size(); ++n) {
    const Range part = times(range_of(node.operands[n]), {node.factors[n], node.factors[n]});
    magnitude += part.magnitude();
    if (magnitude > kExactLimit) return std::nullopt;
    total = {total.low + part.low, total.high + part.high};
  }
  return total;
}

std::optional<Range> product_range(const TermNode& node) {
  Range total = {1, 1};
  for (Term operand : node.operands) {
    total = times(total, range_of(operand));
    if (total.magnitude() > kExactLimit) return std::nullopt;
  }
  return total;
}

std::optional<Range> operation_range(const TermNode& node) {
  if (!is_integer(node.operands.back()->type) && node.operands.back()->type != ScalarType::Bool) return std::nullopt;
  const Range a = range_of(node.operands.front());
  Range b = range_of(node.operands.back());
  if (has_positive_divisor(&node)) b = {std::max<WideInt>(b.low, 1), std::max<WideInt>(b.high, 1)};
  switch (node.op) {
    case Op::Cast: return node.type == ScalarType::Bool ? std::nullopt : std::optional(a);
    case Op::Min: return Range{std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::Max: return Range{std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::Where: return Range{std::min(node.operands[1]->low, b.low), std::max(node.operands[1]->high, b.high)};
    case Op::Mul: return node.type == ScalarType::I64 ? product_range(node) : std::nullopt;
    case Op::BitXor:
    case Op::BitOr: {
      if (a.low < 0 || b.low < 0 || b.high > kExactLimit) return std::nullopt;
      return Range{0, a.high | (static_cast<WideInt>(std::bit_ceil(static_cast<std::uint64_t>(b.high) + 1)) - 1)};
    }
    case Op::FloorDiv:
      if (b.low < 0) return std::nullopt;
      if (b.low == 0) return Range{std::min<WideInt>(a.low, 0), std::max<WideInt>(a.high, 0)};
      return Range{floor_quotient(a.low, a.low < 0 ? b.low : b.high),
                   floor_quotient(a.high, a.high < 0 ? b.high : b.low)};
    case Op::Mod:
      if (b.low < 0) return std::nullopt;
      return Range{0, std::max<WideInt>(a.low < 0 ? b.high - 1 : std::min(a.high, b.high - 1), 0)};
    default: return std::nullopt;
  }
}

std::optional<Range> known_range(const TermNode& node) {
  switch (node.kind) {
    case Kind::Constant: return Range{integer_value(node.type, node.bits), integer_value(node.type, node.bits)};
    case Kind::Linear: return linear_range(node);
    case Kind::Product: return product_range(node);
    case Kind::Checked: return range_of(node.operands[0]);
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
  const std::optional<Range> known = known_range(node);
  if (known && known->low >= node.low && known->high <= node.high) {
    node.low = known->low;
    node.high = known->high;
  }
}

bool is_exact(Term term) { return term->low >= -kExactLimit && term->high <= kExactLimit; }

}  // namespace lanecast::schedule
