#include "ir/build.h"

#include <algorithm>

#include "support/fail.h"

namespace lanecast::ir {
namespace {

Pool& pool_of(Expr operand) {
  if (!operand) fail(ErrorKind::Program, "an operand is missing");
  return *operand->pool;
}

Expr id(Pool& pool, Op op, int axis, std::int64_t count) {
  return fold(pool, {.op = op, .type = {ScalarType::I32, 1}, .bits = static_cast<std::uint64_t>(axis), .count = count});
}

/// Broadcasts the scalars among `operands` to the lanes of the vectors.
void match_lanes(std::span<Expr> operands) {
  int lanes = 1;
  for (Expr operand : operands) lanes = std::max(lanes, operand->type.lanes);
  for (Expr& operand : operands) {
    if (operand->type.lanes == 1) operand = broadcast(operand, lanes);
  }
}

}  // namespace

Expr rebuild(Expr node, std::vector<Expr> operands) {
  if (node->folded && operands == node->operands) return node->folded;
  return fold(*node->pool,
              {node->op, node->type, std::move(operands), node->bits, node->variable, node->buffer, node->count});
}

Expr call(Op op, std::vector<Expr> operands) {
  const bool complete = !operands.empty() && std::ranges::find(operands, Expr()) == operands.end();
  if (complete && is_lanewise(op)) {
    const bool scalar_condition = op == Op::Select && operands[0]->type.lanes == 1;
    match_lanes(std::span(operands).subspan(scalar_condition ? 1 : 0));
  }
  const Type type = result_type(op, operands);
  Pool& pool = *operands[0]->pool;
  return fold(pool, {op, type, std::move(operands)});
}

Expr constant_bits(Pool& pool, Type type, std::uint64_t bits) {
  return pool.make({.op = Op::Constant, .type = type, .bits = bits});
}

Expr integer(Pool& pool, Type type, WideInt value) {
  if (!is_float(type.scalar)) return constant_bits(pool, type, integer_bits(type.scalar, value));
  // Not through f64, which would round twice.
  const ScalarType wide = value < 0 ? ScalarType::I64 : ScalarType::U64;
  if (!Facts{value, value}.fits(wide)) return real(pool, type, static_cast<double>(value));
  return constant_bits(pool, type, convert_bits(wide, type.scalar, integer_bits(wide, value)));
}

Expr real(Pool& pool, Type type, double value) {
  if (!is_float(type.scalar)) fail(ErrorKind::Program, "the float {} cannot be of type {}", value, to_string(type));
  return constant_bits(pool, type, float_bits(type.scalar, value));
}

Expr boolean(Pool& pool, bool value) { return constant_bits(pool, {ScalarType::Bool, 1}, value ? 1 : 0); }

Expr use(Pool& pool, const Variable* variable) {
  return fold(pool, {.op = Op::Variable, .type = variable->type, .variable = variable});
}

Expr local_id(Pool& pool, int axis, int count) { return id(pool, Op::LocalId, axis, count); }
Expr group_id(Pool& pool, int axis, std::int64_t count) { return id(pool, Op::GroupId, axis, count); }

Expr load(const Access& from, int lanes) {
  Pool& pool = pool_of(from.index);
  const Expr predicate = from.predicate ? from.predicate : boolean(pool, true);
  return fold(pool, {.op = Op::Load,
                     .type = {from.buffer->element, lanes},
                     .operands = {from.index, predicate},
                     .buffer = from.buffer});
}

Expr broadcast(Expr value, int lanes) {
  Pool& pool = pool_of(value);
  if (value->type.lanes == lanes) return value;
  return fold(pool, {Op::Broadcast, value->type.with_lanes(lanes), {value}});
}

Expr ramp(Expr base, Expr stride, int lanes) {
  Pool& pool = pool_of(base);
  return fold(pool, {Op::Ramp, base->type.with_lanes(lanes), {base, stride}});
}

Expr concat(std::vector<Expr> parts) { return call(Op::Concat, std::move(parts)); }

Expr slice(Expr vector, int first, int lanes) {
  Pool& pool = pool_of(vector);
  return fold(pool, {Op::Slice, vector->type.with_lanes(lanes), {vector}, static_cast<std::uint64_t>(first)});
}

Expr cast(ScalarType type, Expr value) {
  Pool& pool = pool_of(value);
  if (value->type.scalar == type) return value;
  return fold(pool, {Op::Cast, value->type.with_scalar(type), {value}});
}

Expr bitcast(Type type, Expr value) { return fold(pool_of(value), {Op::Bitcast, type, {value}}); }

Expr select(Expr condition, Expr if_true, Expr if_false) { return call(Op::Select, {condition, if_true, if_false}); }

std::optional<WideInt> constant_value(Expr expr) {
  if (!expr || expr->op != Op::Constant || is_float(expr->type.scalar)) return std::nullopt;
  return expr->facts.low;
}

bool is_true(Expr expr) { return constant_value(expr).value_or(0) != 0; }
bool is_false(Expr expr) { return constant_value(expr).value_or(1) == 0; }

bool is_uniform(Expr expr) { return expr->type.lanes == 1 || expr->op == Op::Broadcast || expr->op == Op::Constant; }

Expr Operand::beside(const Operand& other) const {
  if (expr_) {
    const bool spread = other.expr_ && expr_->type.lanes == 1;
    return spread ? broadcast(expr_, other.expr_->type.lanes) : expr_;
  }
  Pool& pool = pool_of(real_ || integer_ ? other.expr_ : expr_);
  return real_ ? real(pool, other.expr_->type, *real_) : integer(pool, other.expr_->type, *integer_);
}

Expr Operand::unwrapped_beside(const Operand& other) const {
  const Expr typed = beside(other);
  if (expr_ || !is_integer(typed->type.scalar) || constant_value(typed) == integer_) return typed;
  return integer(*typed->pool, typed->type.with_scalar(*integer_ < 0 ? ScalarType::I64 : ScalarType::U64), *integer_);
}

Expr binary(Op op, const Operand& a, const Operand& b) {
  if (info_of(op).typing == Typing::Comparison) return call(op, {a.unwrapped_beside(b), b.unwrapped_beside(a)});
  return call(op, {a.beside(b), b.beside(a)});
}

Expr operator/(const Operand& a, const Operand& b) {
  return binary(is_float(a.beside(b)->type.scalar) ? Op::Div : Op::FloorDiv, a, b);
}

}  // namespace lanecast::ir
