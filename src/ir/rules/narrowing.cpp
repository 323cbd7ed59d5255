// Computes in 32 bits whatever 64-bit integers are proven to fit. The widening cast moves outward until a truncating
// one, or an operation that takes any integer, absorbs it.

#include <algorithm>

#include "ir/rules/rule.h"

namespace lanecast::ir::rules {
namespace {

bool is_wide(Expr expr) { return is_integer(expr->type.scalar) && bit_width(expr->type.scalar) == 64; }

/// The 32-bit type that holds all of `values`.
std::optional<ScalarType> narrow_type(std::initializer_list<Expr> values) {
  for (const ScalarType type : {ScalarType::I32, ScalarType::U32}) {
    if (std::ranges::all_of(values, [&](Expr value) { return value->facts.fits(type); })) return type;
  }
  return std::nullopt;
}

/// The low 32 bits of the result follow from those of the operands.
bool keeps_low_bits(Expr node) {
  switch (node->op) {
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Negate:
    case Op::BitAnd:
    case Op::BitOr:
    case Op::BitXor:
    case Op::BitNot:
    case Op::ShiftLeft:
    case Op::Select:
    case Op::Ramp:
    case Op::Concat: return true;
    default: return false;
  }
}

/// The same operation in `type`. Conditions and shift counts keep theirs.
Expr retyped(Expr node, ScalarType type) {
  std::vector<Expr> operands = node->operands;
  const std::size_t first = node->op == Op::Select ? 1 : 0;
  const std::size_t end = info_of(node->op).typing == Typing::Shift ? 1 : operands.size();
  for (std::size_t place = first; place < end; ++place) operands[place] = cast(type, operands[place]);
  return fold(*node->pool, {node->op, node->type.with_scalar(type), std::move(operands)});
}

Expr narrow_result(Expr node) {
  if (!is_wide(node)) return {};
  std::optional<ScalarType> type;
  switch (node->op) {
    case Op::ShiftRight:
    case Op::Abs:
    case Op::Sign: type = narrow_type({node, node->operands[0]}); break;
    case Op::FloorDiv:
    case Op::Mod:
    case Op::Min:
    case Op::Max: type = narrow_type({node, node->operands[0], node->operands[1]}); break;
    default:
      if (keeps_low_bits(node)) type = narrow_type({node});
  }
  return type ? cast(node->type.scalar, retyped(node, *type)) : Expr();
}

Expr narrow_comparison(Expr node) {
  if (info_of(node->op).typing != Typing::Comparison || std::ranges::none_of(node->operands, is_wide)) return {};
  const std::optional<ScalarType> type = narrow_type({node->operands[0], node->operands[1]});
  return type ? call(node->op, {cast(*type, node->operands[0]), cast(*type, node->operands[1])}) : Expr();
}

/// Only the value of this operand matters, not its type.
bool takes_any_integer(Expr node, std::size_t place) {
  switch (info_of(node->op).typing) {
    case Typing::Logical: return true;
    case Typing::Select: return place == 0;
    case Typing::Shift: return place == 1;
    default: return node->op == Op::Load || (node->op == Op::Cast && !is_integer(node->type.scalar));
  }
}

Expr narrow_operand(Expr node) {
  for (std::size_t place = 0; place < node->operands.size(); ++place) {
    const Expr operand = node->operands[place];
    if (!is_wide(operand) || !takes_any_integer(node, place)) continue;
    // The lanes of a load lie after its scalar index, and their indices must fit as well.
    const int reach = node->op == Op::Load ? node->type.lanes - operand->type.lanes : 0;
    const std::optional<ScalarType> type = narrow_type({operand});
    if (!type || high(operand) + reach > highest_value(*type)) continue;
    std::vector<Expr> operands = node->operands;
    operands[place] = cast(*type, operand);
    return rebuild(node, std::move(operands));
  }
  return {};
}

Expr truncated(Expr wide, ScalarType type) {
  if (!is_wide(wide) || !is_integer(type) || bit_width(type) == 64 || !keeps_low_bits(wide)) return {};
  return cast(type, retyped(wide, type == ScalarType::U32 ? type : ScalarType::I32));
}

constexpr Rule narrowing_table[] = {
    LANECAST_RULE(All, x, narrow_result(x)),
    LANECAST_RULE(Integers, x, narrow_comparison(x)),
    LANECAST_RULE(All, x, narrow_operand(x)),
    LANECAST_RULE(Integers, cast(x), truncated(x, node->type.scalar)),
    LANECAST_RULE_IF(Integers, slice(cast(x)),
                     cast(node->type.scalar, slice(x, static_cast<int>(node->bits), node->type.lanes)),
                     is_wide(node) && is_integer(x->type.scalar)),
};

}  // namespace

std::span<const Rule> narrowing_rules() { return narrowing_table; }

}  // namespace lanecast::ir::rules
