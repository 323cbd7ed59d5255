// llvmpipe gives 0 for a product or a quotient once it has found that an operand is the constant 0, though the other
// may be infinite or NaN. It finds more constants than we do: in the lanes of a vector, and in the loops that it
// unrolls.

#include <algorithm>
#include <cmath>
#include <unordered_set>
#include <utility>
#include <vector>

#include "ir/build.h"
#include "ir/passes/flow.h"
#include "ir/passes/rewriting.h"
#include "ir/passes/workarounds.h"
#include "support/driver_faults.h"

namespace lanecast::ir {
namespace {

/// Which floats a compiler might work out, in some lane or in some round of a loop.
class Foreseeable {
 public:
  explicit Foreseeable(const Kernel& kernel) : unknown_(kernel.constants.begin(), kernel.constants.end()) {
    for_each_stmt(kernel.body, [&](const Stmt& stmt) {
      const Load* load = stmt.as<Load>();
      if (load && is_unknown(load->from.buffer, load->from.predicate)) unknown_.insert(load->variable);
      const Let* let = stmt.as<Let>();
      if (let && !let->variable->is_mutable && is_unknown(let->value)) unknown_.insert(let->variable);
    });
  }

  bool may_be_zero(Expr node) {
    if (node->op == Op::Constant) return float_value(node->type.scalar, node->bits) == 0;
    return !is_unknown(node);
  }

 private:
  static bool is_unknown(const Buffer* buffer, Expr predicate) {
    return (buffer->space == Space::Global || buffer->space == Space::Shared) && is_true(predicate);
  }

  bool is_unknown(Expr root) {
    const auto is_new = [&](Expr node) { return seen_.insert(node).second; };
    walk_nodes(root, is_new, [&](Expr node) {
      if (follows_from_operands(node)) unknown_nodes_.insert(node);
    });
    return unknown_nodes_.contains(root);
  }

  /// Integer arithmetic has identities, such as `x - x`, but a driver may use none for floats.
  bool follows_from_operands(Expr node) const {
    const auto unknown = [&](Expr operand) { return unknown_nodes_.contains(operand); };
    if (node->op == Op::Variable) return unknown_.contains(node->variable);
    if (node->op == Op::Load) return is_unknown(node->buffer, node->operands[1]);
    if (node->op == Op::Select) return unknown(node->operands[1]) && unknown(node->operands[2]);
    if (only_moves(node->op)) return std::ranges::all_of(node->operands, unknown);
    return is_float(node->type.scalar) && std::ranges::any_of(node->operands, unknown);
  }

  std::unordered_set<const Variable*> unknown_;
  NodeSet seen_;
  NodeSet unknown_nodes_;
};

bool is_finite_constant(Expr node) {
  return node->op == Op::Constant && std::isfinite(float_value(node->type.scalar, node->bits));
}

/// The same bits, joined with a 0 that only the running kernel knows.
Expr hidden(Expr value) {
  Pool& pool = *value->pool;
  const Type word = {ScalarType::I32};
  const Expr sign = unfolded::call(Op::NativeShiftRight, {pool.make({Op::GroupId, word}), integer(pool, word, 31)});
  const Type bits = value->type.with_scalar(signed_type(bit_width(value->type.scalar)));
  const Expr zero = unfolded::broadcast(unfolded::cast(bits.scalar, sign), bits.lanes);
  return pool.make(
      {Op::Bitcast, value->type, {unfolded::call(Op::BitOr, {pool.make({Op::Bitcast, bits, {value}}), zero})}});
}

}  // namespace

void hide_zero_factors(Module& module, const Target& target) {
  if (!target.faults.has(DriverFault::ZeroProducts)) return;
  for (Kernel& kernel : module.kernels) {
    Foreseeable foreseeable(kernel);
    rewrite_nodes(kernel.body, [&](Expr node, std::vector<Expr> operands) {
      const bool divides = node->op == Op::Div;
      const bool has_bits =
          node->type.scalar == ScalarType::F32 || (node->type.scalar == ScalarType::F64 && target.int64);
      if (has_bits && (divides || node->op == Op::Mul || node->op == Op::Fma)) {
        for (const int side : {0, 1}) {
          const bool matters = divides || !is_finite_constant(node->operands[1 - side]);
          if (matters && foreseeable.may_be_zero(node->operands[side])) operands[side] = hidden(operands[side]);
        }
      }
      return unfolded::rebuild(node, std::move(operands));
    });
  }
}

}  // namespace lanecast::ir
