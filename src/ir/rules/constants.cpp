// Values that are known when compiling.

#include <algorithm>

#include "ir/evaluate.h"
#include "ir/rules/rule.h"

namespace lanecast::ir::rules {
namespace {

Expr evaluated(Expr node) {
  if (node->operands.empty() || node->op == Op::Load || !std::ranges::all_of(node->operands, is_constant)) return {};
  std::vector<Lanes> operands;
  for (Expr operand : node->operands) operands.push_back(evaluate(*operand.get(), {}));
  const Lanes lanes = evaluate(*node.get(), operands);
  const bool uniform = std::count(lanes.begin(), lanes.begin() + node->type.lanes, lanes[0]) == node->type.lanes;
  if (uniform) return constant_bits(*node->pool, node->type, lanes[0]);
  if (node->op != Op::Bitcast) return {};
  // Clang would make the scalar of `as_uint2(1L)` a vector of one lane, at which rusticl aborts.
  std::vector<Expr> parts(node->type.lanes);
  for (std::size_t n = 0; n < parts.size(); ++n) parts[n] = constant_bits(*node->pool, {node->type.scalar}, lanes[n]);
  return concat(std::move(parts));
}

/// A mutable variable stays itself, so that it can be assigned.
bool has_one_value(Expr node) {
  const bool assignable = node->op == Op::Variable && node->is_volatile;
  return !is_float(node->type.scalar) && low(node) == high(node) && !assignable;
}

Expr table_entry(Expr load, WideInt index) {
  const std::vector<std::uint64_t>& table = load->buffer->table;
  if (load->type.lanes > 1 || index < 0 || index >= static_cast<WideInt>(table.size())) return {};
  return constant_bits(*load->pool, load->type, table[static_cast<std::size_t>(index)]);
}

Expr constant_last(Expr node) {
  if (!is_commutative(node->op) || !is_constant(node->operands[0]) || is_constant(node->operands[1])) return {};
  return call(node->op, {node->operands[1], node->operands[0]});
}

constexpr Rule constant_table[] = {
    LANECAST_RULE(All, x, evaluated(x)),
    LANECAST_RULE_IF(All, x, low(x), has_one_value(x)),
    LANECAST_RULE(All, x, constant_last(x)),
    LANECAST_RULE(All, call(Op::Load, {x, 0}), 0),
    LANECAST_RULE(All, call(Op::Load, {c, 1}), table_entry(node, value(c))),
};

}  // namespace

std::span<const Rule> constant_rules() { return constant_table; }

}  // namespace lanecast::ir::rules
