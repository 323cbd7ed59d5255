// Keeps scalar what is the same in every lane, or steps evenly across the lanes.

#include <algorithm>

#include "ir/rules/rule.h"

namespace lanecast::ir::rules {
namespace {

/// The one value of a uniform expression.
Expr scalar_of(Expr expr) {
  if (is_constant(expr)) return constant_bits(*expr->pool, expr->type.with_lanes(1), expr->bits);
  return expr->op == Op::Broadcast ? expr->operands[0] : expr;
}

/// The ramp that `expr` is, or is a lossless cast of.
Expr ramp_in(Expr expr) {
  if (expr->op == Op::Ramp) return expr;
  if (expr->op != Op::Cast || expr->may_wrap || !is_integer(expr->type.scalar)) return {};
  const Expr source = expr->operands[0];
  const bool widens = bit_width(expr->type.scalar) >= bit_width(source->type.scalar);
  return source->op == Op::Ramp && !source->may_wrap && widens ? source : Expr();
}

bool is_ramp(Expr expr) { return static_cast<bool>(ramp_in(expr)); }
bool is_linear(Expr expr) { return is_ramp(expr) || is_uniform(expr); }
Expr base(Expr expr) { return is_ramp(expr) ? cast(expr->type.scalar, ramp_in(expr)->operands[0]) : scalar_of(expr); }
Expr stride(Expr expr) {
  return is_ramp(expr) ? cast(expr->type.scalar, ramp_in(expr)->operands[1]) : like(scalar_of(expr), 0);
}
bool is_exact_ramp(Expr expr) { return is_ramp(expr) && !ramp_in(expr)->may_wrap; }

/// No multiple of the uniform `block` lies after the first lane of `expr` and up to its last.
bool stays_in_block(Expr expr, Expr block) {
  if (!is_exact_ramp(expr) || !is_uniform(block)) return false;
  const Expr step = ramp_in(expr)->operands[1];
  return in_one_block({low(step), high(step) * (expr->type.lanes - 1)}, base(expr), block);
}

Expr once_for_all_lanes(Expr node) {
  const Typing typing = info_of(node->op).typing;
  if (node->type.lanes == 1 || typing == Typing::MaskComparison || typing == Typing::MaskSelect) return {};
  // A scalar index names consecutive elements, so only a vector of equal indices loads one value.
  const bool same_lanes = !node->operands.empty() && node->operands[0]->type.lanes == node->type.lanes;
  const bool lanewise = is_lanewise(node->op) || (same_lanes && (node->op == Op::Bitcast || node->op == Op::Load));
  if (!lanewise || !std::ranges::all_of(node->operands, is_uniform)) return {};
  NodeKey scalar = *node.get();
  scalar.type.lanes = 1;
  for (Expr& operand : scalar.operands) operand = scalar_of(operand);
  return fold(*node->pool, std::move(scalar));
}

int first_lane(Expr slice) { return static_cast<int>(slice->bits); }

Expr slice_of_parts(Expr node, Expr whole) {
  if (whole->op != Op::Concat) return {};
  std::vector<Expr> pieces;
  int start = -first_lane(node);
  for (Expr part : whole->operands) {
    const int from = std::max(start, 0);
    const int lanes = std::min(start + part->type.lanes, node->type.lanes) - from;
    if (lanes > 0 && !is_lane_count(lanes)) return {};
    if (lanes > 0) pieces.push_back(slice(part, from - start, lanes));
    start += part->type.lanes;
  }
  return concat(std::move(pieces));
}

Expr rejoined_slices(Expr node) {
  if (node->op != Op::Concat || node->operands[0]->op != Op::Slice) return {};
  const Expr first = node->operands[0];
  int next = first_lane(first);
  for (Expr part : node->operands) {
    if (part->op != Op::Slice || part->operands != first->operands || first_lane(part) != next) return {};
    next += part->type.lanes;
  }
  return slice(first->operands[0], first_lane(first), node->type.lanes);
}

Expr repeated_part(Expr node) {
  if (node->op != Op::Concat) return {};
  const Expr first = node->operands[0];
  if (node->operands.size() == 1) return first;
  const auto repeats = [&](Expr part) { return is_uniform(part) && scalar_of(part) == scalar_of(first); };
  return std::ranges::all_of(node->operands, repeats) ? scalar_of(first) : Expr();
}

constexpr Rule vector_table[] = {
    LANECAST_RULE(All, x, once_for_all_lanes(x)),
    LANECAST_RULE_IF(All, call(Op::Broadcast, {x}), x, node->type.lanes == 1),
    LANECAST_RULE(All, select(call(Op::Broadcast, {x}), y, z), select(x, y, z)),

    LANECAST_RULE_IF(All, call(Op::Ramp, {x, y}), x, node->type.lanes == 1 || is_false(y)),
    LANECAST_RULE_IF(Integers, x + y, ramp(base(x) + base(y), stride(x) + stride(y), node->type.lanes),
                     (is_ramp(x) || is_ramp(y)) && is_linear(x) && is_linear(y)),
    LANECAST_RULE_IF(Integers, x - y, ramp(base(x) - base(y), stride(x) - stride(y), node->type.lanes),
                     (is_ramp(x) || is_ramp(y)) && is_linear(x) && is_linear(y)),
    LANECAST_RULE_IF(Integers, (x * y), ramp(base(x) * base(y), stride(x) * base(y), node->type.lanes),
                     is_ramp(x) && is_uniform(y)),
    LANECAST_RULE_IF(Integers, x / y, base(x) / base(y), low(y) > 0 && stays_in_block(x, y)),
    LANECAST_RULE_IF(Integers, x % y, ramp(base(x) % base(y), stride(x), node->type.lanes),
                     low(y) > 0 && stays_in_block(x, y)),
    LANECAST_RULE_IF(Integers, x < y, base(x) < base(y), stays_in_block(x, y)),
    LANECAST_RULE_IF(Integers, y <= x, base(y) <= base(x), stays_in_block(x, y)),

    LANECAST_RULE_IF(All, call(Op::Load, {x, y}), load({node->buffer, base(x), y}, node->type.lanes),
                     is_exact_ramp(x) && constant_value(stride(x)) == 1),
    LANECAST_RULE_IF(All, call(Op::Load, {x, y}), load({node->buffer, x, scalar_of(y)}, node->type.lanes),
                     y->type.lanes > 1 && is_uniform(y)),

    LANECAST_RULE_IF(All, slice(x), x, x->type == node->type),
    LANECAST_RULE_IF(All, slice(x), scalar_of(x), is_uniform(x)),
    LANECAST_RULE_IF(All, slice(x), ramp(base(x) + stride(x) * first_lane(node), stride(x), node->type.lanes),
                     is_ramp(x)),
    LANECAST_RULE(All, slice(slice(x)), slice(x, first_lane(node) + first_lane(node->operands[0]), node->type.lanes)),
    LANECAST_RULE(All, slice(x), slice_of_parts(node, x)),
    LANECAST_RULE(All, x, repeated_part(x)),
    LANECAST_RULE(All, x, rejoined_slices(x)),
};

}  // namespace

std::span<const Rule> vector_rules() { return vector_table; }

}  // namespace lanecast::ir::rules
