// NVIDIA's compilers lose the sign in `max(max(a, -b), c)`, and may take `(-x >> n) + y` for `y - (x >> n)`.
// PoCL takes the `abs` of the lowest integer for positive. All get the unsigned forms right.

#include <algorithm>
#include <unordered_set>
#include <utility>
#include <vector>

#include "ir/build.h"
#include "ir/passes/emulation.h"
#include "ir/passes/emulation/words.h"
#include "ir/passes/flow.h"

namespace lanecast::ir {
namespace {

bool is_signed_extreme(Expr node) {
  return (node->op == Op::Min || node->op == Op::Max) && node->type.scalar == ScalarType::I32;
}

bool keeps_word(Expr node) {
  const Op op = node->op;
  return is_word(node->type) && (op == Op::Variable || op == Op::Cast || op == Op::Bitcast || only_moves(op));
}

/// The driver also finds the negations in `~x + 1`, and in a difference whose first term it may know to be 0:
/// a mutable variable, or the counter of a loop that it unrolls.
NodeSet negated_words(const Block& body) {
  std::unordered_set<const Variable*> counters;
  for_each_stmt(body, [&](const Stmt& stmt) {
    if (const For* loop = stmt.as<For>()) counters.insert(loop->variable);
  });
  const auto may_start_at_zero = [&](Expr node) {
    return node->op == Op::Variable && (node->variable->is_mutable || counters.contains(node->variable));
  };
  const NodeSet zeros = downstream(body, may_start_at_zero, keeps_word);
  const auto may_negate = [&](Expr node) {
    if (!is_word(node->type)) return false;
    if (node->op == Op::Sub) return zeros.contains(node->operands[0]);
    return node->op == Op::Negate || (node->op == Op::Add && node->operands[0]->op == Op::BitNot);
  };
  return downstream(body, may_negate, keeps_word);
}

bool is_spoiled_magnitude(Expr node, const Target& target) {
  const ScalarType type = node->type.scalar;
  if (node->op != Op::Abs || !is_signed(type)) return false;
  const bool may_overflow = bit_width(type) >= 32 && node->operands[0]->facts.low == lowest_value(type);
  return target.quirks.nvidia_faults || may_overflow;
}

Expr magnitude_without_signs(Expr value) {
  const Expr bits = cast(unsigned_type(bit_width(value->type.scalar)), value);
  return cast(value->type.scalar, min(bits, -bits));
}

/// With the top bit flipped, unsigned numbers are in the order of the signed ones.
constexpr std::uint32_t kTopBit = 0x80000000;

Expr shift_without_signs(Expr value, Expr count) {
  const Expr biased = cast(ScalarType::U32, value) ^ kTopBit;
  const auto shifted = [&](Expr bits) { return call(Op::NativeShiftRight, {bits, cast(ScalarType::U32, count)}); };
  return cast(ScalarType::I32, shifted(biased) - shifted(integer(*value->pool, biased->type, kTopBit)));
}

Expr extreme_without_signs(Op op, std::vector<Expr> operands) {
  for (Expr& operand : operands) operand = cast(ScalarType::U32, operand) ^ kTopBit;
  return cast(ScalarType::I32, call(op, std::move(operands)) ^ kTopBit);
}

}  // namespace

void hide_negations(Module& module, const Target& target) {
  if (!target.quirks.nvidia_faults && target.format != CodeFormat::OpenClC) return;
  for (Kernel& kernel : module.kernels) {
    const NodeSet negations = target.quirks.nvidia_faults ? negated_words(kernel.body) : NodeSet();
    rewrite_nodes(kernel.body, [&](Expr node, std::vector<Expr> operands) {
      if (is_spoiled_magnitude(node, target)) return magnitude_without_signs(operands[0]);
      const auto is_negated = [&](Expr operand) { return negations.contains(operand); };
      if (is_signed_extreme(node) && std::ranges::any_of(node->operands, is_negated))
        return extreme_without_signs(node->op, std::move(operands));
      if (node->op == Op::NativeShiftRight && node->type.scalar == ScalarType::I32 && is_negated(node->operands[0]))
        return shift_without_signs(operands[0], operands[1]);
      return rebuild(node, std::move(operands));
    });
  }
}

}  // namespace lanecast::ir
