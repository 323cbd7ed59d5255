#include <utility>
#include <vector>

#include "ir/build.h"
#include "ir/passes/lower.h"
#include "ir/passes/rewriting.h"

namespace lanecast::ir {
namespace {

bool is_bool(Expr value) { return value->type.scalar == ScalarType::Bool; }

Expr zero_like(Expr value) { return integer(*value->pool, value->type, 0); }

/// Tests a value in its own width: narrowing it first could drop its only set bits.
Expr truth(Expr value) { return is_bool(value) ? value : unfolded::call(Op::NotEqual, {value, zero_like(value)}); }

Expr compare_as(ScalarType type, Op op, Expr a, Expr b) {
  return unfolded::call(op, {unfolded::cast(type, a), unfolded::cast(type, b)});
}

Expr compare_bools(Op op, Expr a, Expr b) {
  if (op == Op::Equal || op == Op::NotEqual) return unfolded::call(op, {a, b});
  return unfolded::call(op == Op::Less ? Op::LogicalAnd : Op::LogicalOr, {unfolded::call(Op::LogicalNot, {a}), b});
}

/// For a signed and an unsigned operand that no cheap type holds: a negative one is below every unsigned one, and
/// any other fits the unsigned type.
Expr compare_across_signs(Op op, Expr a, Expr b) {
  const bool signed_first = is_signed(a->type.scalar);
  const Expr signed_side = signed_first ? a : b;
  const Expr as_unsigned = compare_as((signed_first ? b : a)->type.scalar, op, a, b);
  const bool true_if_negative = op == Op::NotEqual || (op != Op::Equal && signed_first);
  const Expr zero = zero_like(signed_side);
  if (true_if_negative)
    return unfolded::call(Op::LogicalOr, {unfolded::call(Op::Less, {signed_side, zero}), as_unsigned});
  return unfolded::call(Op::LogicalAnd, {unfolded::call(Op::LessEqual, {zero, signed_side}), as_unsigned});
}

Expr compare(Op op, Expr a, Expr b, const Target& target) {
  if (is_bool(a)) return compare_bools(op, a, b);
  ScalarType narrower = a->type.scalar;
  ScalarType wider = b->type.scalar;
  if (narrower == wider) return unfolded::call(op, {a, b});
  if (size_of(wider) < size_of(narrower)) std::swap(narrower, wider);
  if (is_float(wider)) return compare_as(size_of(wider) == 2 ? ScalarType::F32 : wider, op, a, b);
  // Converting a constant costs nothing.
  if (a->op == Op::Constant && a->facts.fits(b->type.scalar)) return compare_as(b->type.scalar, op, a, b);
  if (b->op == Op::Constant && b->facts.fits(a->type.scalar)) return compare_as(a->type.scalar, op, a, b);
  for (const ScalarType type : {narrower, wider, target.int16 ? ScalarType::I16 : ScalarType::I32, ScalarType::I32}) {
    if (a->facts.fits(type) && b->facts.fits(type)) return compare_as(type, op, a, b);
  }
  return compare_across_signs(op, a, b);
}

Expr convert(Type type, Expr value) {
  if (type.scalar == ScalarType::Bool) return truth(value);
  if (!is_bool(value)) return unfolded::cast(type.scalar, value);
  Pool& pool = *value->pool;
  return unfolded::call(Op::Select, {value, integer(pool, type, 1), integer(pool, type, 0)});
}

Op logical_form(Op bitwise) {
  switch (bitwise) {
    case Op::BitAnd: return Op::LogicalAnd;
    case Op::BitOr: return Op::LogicalOr;
    case Op::BitXor: return Op::NotEqual;
    default: return Op::LogicalNot;
  }
}

Expr match_node(Expr node, std::vector<Expr> operands, const Target& target) {
  if (node->op == Op::Cast) return convert(node->type, operands[0]);
  switch (info_of(node->op).typing) {
    case Typing::Comparison: return compare(node->op, operands[0], operands[1], target);
    case Typing::Logical:
      for (Expr& operand : operands) operand = truth(operand);
      break;
    case Typing::Select: operands[0] = truth(operands[0]); break;
    case Typing::Bitwise:
      if (is_bool(node)) return unfolded::call(logical_form(node->op), std::move(operands));
      break;
    default: break;
  }
  return unfolded::rebuild(node, std::move(operands));
}

}  // namespace

void match_types(Module& module, const Target& target) {
  for (Kernel& kernel : module.kernels) {
    rewrite_nodes(kernel.body,
                  [&](Expr node, std::vector<Expr> operands) { return match_node(node, std::move(operands), target); });
    for_each_stmt(kernel.body, [](Stmt& stmt) {
      if (If* branch = stmt.as<If>()) branch->condition = truth(branch->condition);
      if (While* loop = stmt.as<While>()) loop->condition = truth(loop->condition);
    });
  }
}

}  // namespace lanecast::ir
