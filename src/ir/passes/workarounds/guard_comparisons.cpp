#include <utility>
#include <vector>

#include "ir/build.h"
#include "ir/passes/flow.h"
#include "ir/passes/workarounds.h"
#include "support/driver_faults.h"

namespace lanecast::ir {
namespace {

/// Even when told to keep NaN, NVIDIA's compilers take `-1 < abs(x)` and `-abs(x) <= 0` for true.
class SignKnowledge {
 public:
  SignKnowledge() = default;
  explicit SignKnowledge(const Block& body) {
    const auto keeps_size = [](Expr node) {
      const Op op = node->op;
      return is_float(node->type.scalar) &&
             (op == Op::Variable || op == Op::Negate || op == Op::Abs || op == Op::Cast || only_moves(op));
    };
    const auto is_magnitude = [](Expr node) { return node->op == Op::Abs && node->type.scalar == ScalarType::F32; };
    magnitudes_ = downstream(body, is_magnitude, keeps_size);
    if (magnitudes_.empty()) return;
    const auto is_negated = [&](Expr node) { return node->op == Op::Negate && magnitudes_.contains(node); };
    negated_ = downstream(body, is_negated, keeps_size);
    const auto is_shifted = [&](Expr node) {
      return (node->op == Op::Add || node->op == Op::Sub) &&
             (magnitudes_.contains(node->operands[0]) || magnitudes_.contains(node->operands[1]));
    };
    shifted_ = downstream(body, is_shifted, keeps_size);
  }

  /// Whether the sign of one side may seem to make the comparison true. The driver finds more constants than we do.
  bool may_decide(Expr comparison, int side) const {
    if (comparison->op != Op::Less && comparison->op != Op::LessEqual) return false;
    if (shifted_.contains(comparison->operands[side])) return true;
    if (!(side == 0 ? negated_ : magnitudes_).contains(comparison->operands[side])) return false;
    const Expr other = comparison->operands[1 - side];
    if (other->op != Op::Constant) return true;
    const double room = float_value(other->type.scalar, other->bits) * (side == 0 ? 1 : -1);
    return comparison->op == Op::Less ? room > 0 : room >= 0;
  }

 private:
  NodeSet magnitudes_;
  NodeSet negated_;
  NodeSet shifted_;  ///< By a term, which the driver may move to the other side.
};

/// The comparisons that may be enough to choose between their own operands.
NodeSet comparisons_of_choices(const Block& body) {
  const auto chooses = [](Expr node) { return node->op == Op::Select && is_float(node->type.scalar); };
  NodeSet chosen;
  for_each_node(body, [&](Expr node) {
    if (chooses(node)) chosen.insert({node->operands[1], node->operands[2]});
  });
  return upstream(body, chooses, [&](Expr node) {
    if (compares_floats(node)) return chosen.contains(node->operands[0]) && chosen.contains(node->operands[1]);
    return node->type.scalar == ScalarType::Bool && node->op != Op::LogicalAnd;
  });
}

/// A compiler would drop `is_nan` beside a comparison, as that already implies it.
Expr has_bits_of_nan(Expr real) {
  const Expr single = cast(ScalarType::F32, real);
  return (bitcast(single->type.with_scalar(ScalarType::U32), single) & 0x7fffffff) > 0x7f800000;
}

}  // namespace

void guard_comparisons(Module& module, const Target& target) {
  // Unless told to keep NaN, a Vulkan driver may turn a choice of the larger value into a maximum that drops it, and
  // take any value for equal to itself.
  const auto keeps_nan = [&](int width) {
    return target.cpu || target.format == CodeFormat::OpenClC || (target.preserves_special_floats & width) != 0;
  };
  const bool keeps_every_nan = keeps_nan(32) && keeps_nan(64);
  if (keeps_every_nan && !target.faults.has(DriverFault::NanMagnitudes)) return;
  for (Kernel& kernel : module.kernels) {
    const SignKnowledge signs =
        target.faults.has(DriverFault::NanMagnitudes) ? SignKnowledge(kernel.body) : SignKnowledge();
    const NodeSet choosing = keeps_every_nan ? NodeSet() : comparisons_of_choices(kernel.body);
    rewrite_nodes(kernel.body, [&](Expr node, std::vector<Expr> operands) {
      if (!compares_floats(node)) return rebuild(node, std::move(operands));
      const bool is_rewritten =
          !keeps_nan(bit_width(operands[0]->type.scalar)) && (operands[0] == operands[1] || choosing.contains(node));
      Expr result = rebuild(node, operands);
      for (const int side : {0, 1}) {
        const bool is_misjudged = signs.may_decide(node, side);
        if (!is_rewritten && !is_misjudged) continue;
        const Expr is_nan = is_misjudged ? has_bits_of_nan(operands[side]) : call(Op::IsNan, {operands[side]});
        result = node->op == Op::NotEqual ? either(result, is_nan) : both(result, negation(is_nan));
      }
      return result;
    });
  }
}

}  // namespace lanecast::ir
