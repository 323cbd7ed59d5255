#include "schedule/graph/assumptions.h"

#include <algorithm>
#include <utility>

#include "support/plan.h"

namespace lanecast::schedule {
namespace {

using AssumedSizes = std::vector<Assumptions::Size>;

/// Marks the sizes in divisors and, if `is_wanted`, those for which 0 could make the whole formula 0.
void assume_positive(const SizeExpr& formula, bool is_wanted, AssumedSizes& sizes) {
  const SizeOp op = formula.op();
  if (op == SizeOp::Symbol) sizes[formula.position()].is_positive |= is_wanted;
  const bool is_sum = op == SizeOp::Add || op == SizeOp::Sub;
  for (std::size_t n = 0; n < formula.operands().size(); ++n) {
    const bool is_divisor = n == 1 && (op == SizeOp::Div || op == SizeOp::Mod);
    assume_positive(formula.operands()[n], is_divisor || (is_wanted && !is_sum), sizes);
  }
}

/// Fast code needs extents and divisors that are not 0. Any other size, such as a padding, may well be.
AssumedSizes positive_sizes(const frontend::Program& program) {
  AssumedSizes sizes(program.signature.sizes.size());
  for (const frontend::Tensor& tensor : program.tensors) {
    for (const SizeExpr& extent : tensor.shape) assume_positive(extent, true, sizes);
  }
  for (const frontend::Index& index : program.indices) {
    if (index.extent) assume_positive(*index.extent, true, sizes);
  }
  std::vector<bool> in_divisor(program.nodes.size());
  for (std::size_t id = program.nodes.size(); id-- > 0;) {
    const frontend::Node& node = program.nodes[id];
    if (node.op == frontend::Op::FloorDiv || node.op == frontend::Op::Mod) in_divisor[node.operands[1]] = true;
    if (!in_divisor[id]) continue;
    if (node.op == frontend::Op::Size) sizes[node.id].is_positive = true;
    for (const frontend::NodeId operand : node.operands) in_divisor[operand] = true;
  }
  return sizes;
}

/// Each size that ends a tensor's shape is assumed to make its rows whole vectors.
AssumedSizes with_round_rows(AssumedSizes sizes, const frontend::Program& program, const Target& target) {
  for (const frontend::Tensor& tensor : program.tensors) {
    const bool is_stored = tensor.input || tensor.output;
    if (!is_stored || tensor.shape.empty() || tensor.shape.back().op() != SizeOp::Symbol) continue;
    std::int64_t& multiple = sizes[tensor.shape.back().position()].multiple;
    const auto lanes = static_cast<std::int64_t>(kBufferAlignment / size_of(tensor.type));
    multiple = std::max(multiple, target.cpu ? 16 : lanes);
  }
  return sizes;
}

}  // namespace

std::vector<Assumptions> variants_for(const frontend::Program& program, const Target& target, bool plain) {
  std::vector<Assumptions> variants;
  if (!program.signature.sizes.empty() && !plain) {
    const AssumedSizes positive = positive_sizes(program);
    if (AssumedSizes round = with_round_rows(positive, program, target); round != positive) {
      variants.push_back({std::move(round), true});
    }
    variants.push_back({positive, true});
  }
  variants.push_back({AssumedSizes(program.signature.sizes.size()), false});
  return variants;
}

std::vector<SizeExpr> conditions_for(const Signature& signature, const Assumptions& assumptions) {
  std::vector<SizeExpr> conditions;
  for (std::size_t n = 0; n < signature.sizes.size(); ++n) {
    const SizeExpr size = SizeExpr::symbol(static_cast<int>(n), signature.sizes[n]);
    const auto& [multiple, is_positive] = assumptions.sizes[n];
    if (is_positive) conditions.push_back(SizeExpr::make(SizeOp::Less, {0, size}));
    conditions.push_back(SizeExpr::make(SizeOp::LessEqual, {size, assumptions.size_limit()}));
    if (multiple > 1)
      conditions.push_back(SizeExpr::make(SizeOp::Equal, {SizeExpr::make(SizeOp::Mod, {size, multiple}), 0}));
  }
  return conditions;
}

}  // namespace lanecast::schedule
