// Chains of casts. No rule makes a conversion between two types that a pass may have kept apart on purpose.

#include "ir/rules/rule.h"

namespace lanecast::ir::rules {
namespace {

/// Casting `operand` to `type` keeps its value.
bool survives(Expr operand, ScalarType type) {
  const ScalarType from = operand->type.scalar;
  if (is_float(from)) return is_float(type) && bit_width(type) > bit_width(from);
  return !is_float(type) && operand->facts.fits(type);
}

/// `to(through(operand))` is `to(operand)`.
bool is_detour(Expr operand, ScalarType through, ScalarType to) {
  const ScalarType from = operand->type.scalar;
  if (is_float(from)) return from == to && survives(operand, through);
  if (!is_integer(through)) return false;
  if (is_integer(to) && bit_width(to) <= bit_width(through)) return true;
  // From 32 bits to a float or a bool is what narrowing asks for.
  return survives(operand, through) && (is_integer(to) || from == to);
}

constexpr Rule cast_table[] = {
    LANECAST_RULE_IF(All, cast(x), x, x->type == node->type),
    LANECAST_RULE_IF(All, cast(cast(x)), cast(node->type.scalar, x),
                     is_detour(x, node->operands[0]->type.scalar, node->type.scalar)),
    LANECAST_RULE_IF(All, call(Op::Bitcast, {x}), x, x->type == node->type),
    LANECAST_RULE(All, call(Op::Bitcast, {call(Op::Bitcast, {x})}), bitcast(node->type, x)),
};

}  // namespace

std::span<const Rule> cast_rules() { return cast_table; }

}  // namespace lanecast::ir::rules
