// NVIDIA's compilers lose the sign in `max(max(a, -b), c)`, may take `max(a - b, c)` for `max(b - a, c)`, and may take
// `(-x >> n) + y` for `y - (x >> n)`. PoCL takes the `abs` of the lowest integer for positive. All get these right in
// the type of the other signedness.

#include <algorithm>
#include <cstdint>
#include <unordered_set>
#include <utility>
#include <vector>

#include "ir/build.h"
#include "ir/passes/emulate/words.h"
#include "ir/passes/flow.h"
#include "ir/passes/workarounds.h"
#include "support/driver_faults.h"

namespace lanecast::ir {
namespace {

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

/// The assembler joins a difference and an extreme in one instruction. If it then finds that the first term is a
/// constant, it swaps the terms. It finds constants so late in 64-bit integers and in shuffles.
NodeSet late_differences(const Block& body) {
  std::unordered_set<const Variable*> shuffled;
  for_each_stmt(body, [&](const Stmt& stmt) {
    if (const Shuffle* shuffle = stmt.as<Shuffle>()) shuffled.insert(shuffle->variable);
  });
  const auto is_folded_late = [&](Expr node) { return is_int64(node->type) || shuffled.contains(node->variable); };
  const NodeSet late = downstream(body, is_folded_late, [](Expr node) { return node->op != Op::Load; });
  if (late.empty()) return {};
  const auto may_subtract = [&](Expr node) {
    if (!is_word(node->type) || !late.contains(node)) return false;
    if (node->op != Op::Add) return node->op == Op::Sub;
    return node->operands[1]->op != Op::Constant || static_cast<std::int32_t>(node->operands[1]->bits) < 0;
  };
  const auto keeps_difference = [](Expr node) {
    return keeps_word(node) || node->op == Op::Add || node->op == Op::Negate || node->op == Op::BitNot;
  };
  return downstream(body, may_subtract, keeps_difference);
}

bool is_spoiled_magnitude(Expr node, const Target& target) {
  const ScalarType type = node->type.scalar;
  if (node->op != Op::Abs || !is_signed(type)) return false;
  const bool may_overflow = bit_width(type) >= 32 && node->operands[0]->facts.low == lowest_value(type);
  return target.faults.has(DriverFault::LostNegations) || may_overflow;
}

/// With all but the top bit flipped, signed numbers are in the reverse order of the unsigned ones. Flipping just the
/// top bit would count as adding 2^31, and NVIDIA's OpenCL spoils an index that has such a term.
Expr extreme_in_other_type(Op op, std::vector<Expr> operands) {
  const ScalarType type = operands[0]->type.scalar;
  const auto flipped = [](ScalarType to, Expr value) { return cast(to, cast(kWord, value) ^ 0x7fffffff); };
  for (Expr& operand : operands) operand = flipped(is_signed(type) ? kWord : ScalarType::I32, operand);
  return flipped(type, call(op == Op::Min ? Op::Max : Op::Min, std::move(operands)));
}

Expr magnitude_without_signs(Expr value, bool is_late_difference) {
  const Expr bits = cast(unsigned_type(bit_width(value->type.scalar)), value);
  const Expr smaller = is_late_difference ? extreme_in_other_type(Op::Min, {bits, -bits}) : min(bits, -bits);
  return cast(value->type.scalar, smaller);
}

Expr shift_without_signs(Expr value, Expr count) {
  const Expr bits = cast(kWord, value);
  const Expr sign_fill = -binary(Op::NativeShiftRight, bits, 31);
  return cast(ScalarType::I32, call(Op::NativeShiftRight, {bits ^ sign_fill, cast(kWord, count)}) ^ sign_fill);
}

}  // namespace

void hide_negations(Module& module, const Target& target) {
  const bool loses_negations = target.faults.has(DriverFault::LostNegations);
  const bool swaps_differences = target.faults.has(DriverFault::SwappedDifferences);
  if (!loses_negations && !swaps_differences && target.format != CodeFormat::OpenClC) return;
  for (Kernel& kernel : module.kernels) {
    const NodeSet negations = loses_negations ? negated_words(kernel.body) : NodeSet();
    const NodeSet differences = swaps_differences ? late_differences(kernel.body) : NodeSet();
    const auto is_negated = [&](Expr node) { return node->type.scalar == ScalarType::I32 && negations.contains(node); };
    const auto is_late = [&](Expr node) { return is_word(node->type) && differences.contains(node); };
    const auto spoils_extreme = [&](Expr node) { return is_negated(node) || is_late(node); };
    rewrite_nodes(kernel.body, [&](Expr node, std::vector<Expr> operands) {
      if (is_spoiled_magnitude(node, target)) return magnitude_without_signs(operands[0], is_late(node->operands[0]));
      if ((node->op == Op::Min || node->op == Op::Max) && std::ranges::any_of(node->operands, spoils_extreme))
        return extreme_in_other_type(node->op, std::move(operands));
      if (node->op == Op::NativeShiftRight && is_negated(node->operands[0]))
        return shift_without_signs(operands[0], operands[1]);
      return rebuild(node, std::move(operands));
    });
  }
}

}  // namespace lanecast::ir
