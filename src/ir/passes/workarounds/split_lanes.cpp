// Vectors that NVIDIA's compilers spoil are computed one lane at a time, as a GPU does anyway.

#include <algorithm>
#include <utility>
#include <vector>

#include "ir/passes/emulate/lowering.h"
#include "ir/passes/emulate/word_pair.h"
#include "ir/passes/emulate/words.h"
#include "ir/passes/flow.h"
#include "ir/passes/rewriting.h"
#include "ir/passes/workarounds.h"
#include "support/driver_faults.h"

namespace lanecast::ir {
namespace {

bool is_int64_vector(Type type) { return is_int64(type) && type.lanes > 1; }

bool computes_on_int64_vectors(Expr node) {
  return is_int64_vector(node->type) ||
         std::ranges::any_of(node->operands, [](Expr operand) { return is_int64_vector(operand->type); });
}

/// The vector conditions, and choices of constants, of which a lane is read. NVIDIA's OpenCL would keep two such
/// lanes as integers, and may then take their `or` for an `and`.
NodeSet choices_read_by_lane(const Block& body) {
  const auto reads_lane = [](Expr node) { return node->op == Op::Slice && node->type.lanes == 1; };
  const auto is_choice = [](Expr node) {
    if (node->type.lanes == 1) return false;
    if (node->type.scalar == ScalarType::Bool || node->op == Op::Variable || node->op == Op::Slice) return true;
    return node->op == Op::Select && node->operands[1]->op == Op::Constant && node->operands[2]->op == Op::Constant;
  };
  return upstream(body, reads_lane, is_choice);
}

Expr words_of_lanes(Type type, Expr longs) {
  std::vector<Expr> words;
  for (int place = 0; place < longs->type.lanes; ++place) {
    const auto [low, high] = word_pair::split(lane(longs, place));
    words.insert(words.end(), {cast(type.scalar, low), cast(type.scalar, high)});
  }
  return unfolded::call(Op::Concat, std::move(words));
}

Expr lane_by_lane(Expr node, std::vector<Expr> operands) {
  if (node->op == Op::Bitcast && is_word(node->type) && is_int64_vector(operands[0]->type))
    return words_of_lanes(node->type, operands[0]);
  if (!is_lanewise(node->op) && node->op != Op::Ramp) return rebuild(node, std::move(operands));
  std::vector<Expr> lanes;
  for (int place = 0; place < node->type.lanes; ++place) {
    std::vector<Expr> scalars = operands;
    for (Expr& scalar : scalars) scalar = scalar->type.lanes > 1 ? lane(scalar, place) : scalar;
    lanes.push_back(node->op == Op::Ramp ? scalars[0] + scalars[1] * place
                                         : with_type(node, node->type.with_lanes(1), std::move(scalars)));
  }
  // Folding joins widened lanes again, and NVIDIA's OpenCL may extend the signs of a vector of `u32` that it
  // multiplies.
  const Expr joined = concat(lanes);
  const bool widens_words = joined->op == Op::Cast && joined->operands[0]->type.scalar == kWord;
  return widens_words ? unfolded::call(Op::Concat, std::move(lanes)) : joined;
}

}  // namespace

void split_lanes(Module& module, const Target& target) {
  const bool splits_masks = target.faults.has(DriverFault::MaskLanes);
  const bool splits_longs = target.faults.has(DriverFault::Int64Vectors);
  for (Kernel& kernel : module.kernels) {
    const NodeSet choices = splits_masks ? choices_read_by_lane(kernel.body) : NodeSet();
    if (choices.empty() && !(splits_longs && uses_type(kernel, is_int64_vector))) continue;
    rewrite_nodes(kernel.body, [&](Expr node, std::vector<Expr> operands) {
      const bool is_spoiled = choices.contains(node) || (splits_longs && computes_on_int64_vectors(node));
      return is_spoiled ? lane_by_lane(node, std::move(operands)) : rebuild(node, std::move(operands));
    });
  }
}

}  // namespace lanecast::ir
