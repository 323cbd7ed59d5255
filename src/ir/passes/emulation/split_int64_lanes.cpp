#include <algorithm>
#include <utility>
#include <vector>

#include "ir/passes/emulation.h"
#include "ir/passes/emulation/lowering.h"
#include "ir/passes/emulation/words.h"
#include "ir/passes/rewriting.h"

namespace lanecast::ir {
namespace {

bool is_int64_vector(Type type) { return is_int64(type) && type.lanes > 1; }

Expr lane_by_lane(Expr node, std::vector<Expr> operands) {
  const bool is_affected = is_int64_vector(node->type) ||
                           std::ranges::any_of(operands, [](Expr operand) { return is_int64_vector(operand->type); });
  if (!is_affected || (!is_lanewise(node->op) && node->op != Op::Ramp)) return rebuild(node, std::move(operands));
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

void split_int64_lanes(Module& module, const Target& target) {
  if (!target.quirks.faulty_beyond_words) return;
  for (Kernel& kernel : module.kernels) {
    if (uses_type(kernel, is_int64_vector)) rewrite_nodes(kernel.body, lane_by_lane);
  }
}

}  // namespace lanecast::ir
