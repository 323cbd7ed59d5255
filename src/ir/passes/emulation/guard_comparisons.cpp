#include <utility>
#include <vector>

#include "ir/build.h"
#include "ir/passes/emulation.h"
#include "ir/passes/flow.h"

namespace lanecast::ir {
namespace {

/// Even when told to keep NaN, NVIDIA's driver takes `-1 < abs(x)` and `-abs(x) <= 0` for true.
class SignKnowledge {
 public:
  explicit SignKnowledge(const Block& body) {
    const auto keeps_size = [](Expr node) {
      return node->op == Op::Variable || node->op == Op::Negate || only_moves(node->op);
    };
    const auto is_magnitude = [](Expr node) { return node->op == Op::Abs && is_float(node->type.scalar); };
    magnitudes_ = downstream(body, is_magnitude, keeps_size);
    const auto is_negated = [&](Expr node) { return node->op == Op::Negate && magnitudes_.contains(node); };
    negated_ = downstream(body, is_negated, keeps_size);
  }

  /// Whether the sign of one side may seem to make the comparison true. The driver finds more constants than we do.
  bool may_decide(Expr comparison, int side) const {
    if (comparison->op != Op::Less && comparison->op != Op::LessEqual) return false;
    if (!(side == 0 ? negated_ : magnitudes_).contains(comparison->operands[side])) return false;
    const Expr other = comparison->operands[1 - side];
    if (other->op != Op::Constant) return true;
    const double room = float_value(other->type.scalar, other->bits) * (side == 0 ? 1 : -1);
    return comparison->op == Op::Less ? room > 0 : room >= 0;
  }

 private:
  NodeSet magnitudes_;
  NodeSet negated_;
};

}  // namespace

void guard_comparisons(Module& module, const Target& target) {
  if (target.format != CodeFormat::SpirV || target.cpu) return;
  for (Kernel& kernel : module.kernels) {
    const SignKnowledge signs(kernel.body);
    rewrite_nodes(kernel.body, [&](Expr node, std::vector<Expr> operands) {
      if (!compares_floats(node)) return rebuild(node, std::move(operands));
      // Unless told to keep NaN, a driver may turn a choice of the larger value into a maximum that drops it.
      const bool keeps_nan = (target.preserves_special_floats & bit_width(operands[0]->type.scalar)) != 0;
      Expr result = rebuild(node, operands);
      for (const int side : {0, 1}) {
        if (keeps_nan && !(target.quirks.nvidia_faults && signs.may_decide(node, side))) continue;
        const Expr is_nan = call(Op::IsNan, {operands[side]});
        result = node->op == Op::NotEqual ? either(result, is_nan) : both(result, negation(is_nan));
      }
      return result;
    });
  }
}

}  // namespace lanecast::ir
