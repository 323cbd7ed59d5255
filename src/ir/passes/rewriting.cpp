#include "ir/passes/rewriting.h"

#include <utility>

#include "ir/build.h"

namespace lanecast::ir {

Expr Rewriter::operator()(Expr node) {
  if (const auto known = results_.find(node); known != results_.end()) return known->second;
  std::vector<Expr> operands;
  operands.reserve(node->operands.size());
  for (const Expr operand : node->operands) operands.push_back((*this)(operand));
  const Expr result = rule_(node, std::move(operands));
  results_.emplace(node, result);
  return result;
}

void expand_statements(Block& block, const std::function<void(Stmt, Block&)>& expand) {
  Block out;
  out.reserve(block.size());
  for (Stmt& stmt : block) {
    for (Block* inner : blocks_of(stmt)) expand_statements(*inner, expand);
    expand(std::move(stmt), out);
  }
  block = std::move(out);
}

void hoist_loop_conditions(Block& block, const std::function<bool(Expr)>& needs_statements) {
  expand_statements(block, [&](Stmt stmt, Block& out) {
    if (While* loop = stmt.as<While>(); loop && needs_statements(loop->condition)) {
      Pool& pool = *loop->condition->pool;
      const Variable* again = pool.variable("again", loop->condition->type, true);
      out.push_back({Let{again, loop->condition}, stmt.location});
      loop->body.push_back({Assign{again, loop->condition}, stmt.location});
      loop->condition = unfolded::use(pool, again);
    }
    out.push_back(std::move(stmt));
  });
}

Expr lane_as_operation(Expr value) {
  if (value->op != Op::Slice || value->type.lanes > 1 || !is_lanewise(value->operands[0]->op)) return value;
  NodeKey scalar = *value->operands[0].get();
  scalar.type.lanes = 1;
  for (Expr& operand : scalar.operands) {
    if (operand->type.lanes > 1) operand = lane(operand, static_cast<int>(value->bits));
  }
  return fold(*value->pool, std::move(scalar));
}

Expr any_lane(Expr condition) {
  Expr any = lane(condition, 0);
  for (int index = 1; index < condition->type.lanes; ++index) any = either(any, lane(condition, index));
  return any;
}

namespace unfolded {

Expr rebuild(Expr node, std::vector<Expr> operands) {
  if (operands == node->operands) return node;
  NodeKey key = *node.get();
  key.operands = std::move(operands);
  return node->pool->make(std::move(key));
}

Expr call(Op op, std::vector<Expr> operands) {
  Pool& pool = *operands.front()->pool;
  const Type type = result_type(op, operands);
  return pool.make({op, type, std::move(operands)});
}

Expr use(Pool& pool, const Variable* variable) {
  return pool.make({.op = Op::Variable, .type = variable->type, .variable = variable});
}

Expr cast(ScalarType type, Expr value) {
  if (value->type.scalar == type) return value;
  const Type result = value->type.with_scalar(type);
  if (value->op != Op::Constant) return value->pool->make({Op::Cast, result, {value}});
  return constant_bits(*value->pool, result, convert_bits(value->type.scalar, type, value->bits));
}

Expr broadcast(Expr value, int lanes) {
  if (value->type.lanes == lanes) return value;
  const Type result = value->type.with_lanes(lanes);
  if (value->op != Op::Constant) return value->pool->make({Op::Broadcast, result, {value}});
  return constant_bits(*value->pool, result, value->bits);
}

}  // namespace unfolded
}  // namespace lanecast::ir
