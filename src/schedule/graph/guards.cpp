#include "schedule/graph/guards.h"

#include <optional>

namespace lanecast::schedule {
namespace {

using frontend::NodeId;
using frontend::Op;

constexpr int kUnused = -1;

/// What `node`'s condition must be for it to need this operand, if the operand is guarded.
std::optional<bool> needed_when(const frontend::Node& node, std::size_t operand) {
  if (node.op == Op::ReadOr && operand + 1 == node.operands.size()) return false;
  if (operand == 0) return std::nullopt;
  if (node.op == Op::Where) return operand == 1;
  if (node.op == Op::And || node.op == Op::Or) return node.op == Op::And;
  return std::nullopt;
}

void note_use(Guards& guards, NodeId node, int guard) {
  int& shared = guards.of_node[node];
  if (shared == kUnused) shared = guard;
  while (shared != guard) {
    int& deeper = guards.tree[shared].depth > guards.tree[guard].depth ? shared : guard;
    deeper = guards.tree[deeper].parent;
  }
}

}  // namespace

Guards find_guards(const frontend::Program& program) {
  Guards guards = {{Guard{}}, std::vector<int>(program.nodes.size(), kUnused)};
  for (const frontend::Tensor& tensor : program.tensors) {
    if (tensor.value >= 0) note_use(guards, tensor.value, 0);
    if (tensor.condition >= 0) note_use(guards, tensor.condition, 0);
    for (NodeId subscript : tensor.subscripts) note_use(guards, subscript, 0);
  }
  for (auto id = static_cast<NodeId>(program.nodes.size()); id-- > 0;) {
    const frontend::Node& node = program.nodes[id];
    const int own = guards.of_node[id];
    if (own == kUnused) continue;
    for (std::size_t n = 0; n < node.operands.size(); ++n) {
      const std::optional<bool> holds = needed_when(node, n);
      if (holds) guards.tree.push_back({own, guards.tree[own].depth + 1, id, *holds});
      note_use(guards, node.operands[n], holds ? static_cast<int>(guards.tree.size()) - 1 : own);
    }
    for (frontend::IndexId index : node.indices) {
      if (program.indices[index].varying_extent >= 0) note_use(guards, program.indices[index].varying_extent, own);
    }
  }
  return guards;
}

}  // namespace lanecast::schedule
