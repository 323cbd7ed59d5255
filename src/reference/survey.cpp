#include "reference/survey.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "program/arithmetic.h"
#include "support/scalar.h"

namespace lanecast::frontend {
namespace {

/// The worst case of this many operations in a row can already be thousands of times their likely error.
constexpr int kLongChain = 48;

using IndexSet = std::shared_ptr<const std::vector<IndexId>>;

IndexSet make_set(std::vector<IndexId> indices) {
  return std::make_shared<const std::vector<IndexId>>(std::move(indices));
}

IndexSet united(const IndexSet& a, const IndexSet& b) {
  if (a == b || std::includes(a->begin(), a->end(), b->begin(), b->end())) return a;
  if (std::includes(b->begin(), b->end(), a->begin(), a->end())) return b;
  std::vector<IndexId> both;
  std::set_union(a->begin(), a->end(), b->begin(), b->end(), std::back_inserter(both));
  return make_set(std::move(both));
}

}  // namespace

bool NodeFacts::depends_on(IndexId index) const {
  return std::binary_search(free_indices->begin(), free_indices->end(), index);
}

Survey::Survey(const Program& program) : tensor_users(program.tensors.size()), bodies(program.loops.size()) {
  const IndexSet none = make_set({});
  for (const Node& node : program.nodes) {
    const bool is_fold = node.op == Op::Reduce || node.op == Op::Scan;
    const bool names_index = node.op == Op::Index || node.op == Op::Scan || node.op == Op::State;
    NodeFacts facts{.free_indices = names_index ? make_set({node.id}) : none,
                    .reduces = is_fold || node.op == Op::Loop,
                    .varies = node.op == Op::Loop,
                    .reads_earlier = node.op == Op::Earlier,
                    .loop = node.op == Op::Step ? node.id : -1};
    is_deep = is_deep || (is_float(node.type) && (node.op == Op::State || node.op == Op::Earlier));
    const auto follow = [&](const NodeFacts& earlier) {
      facts.follows_reduction = facts.follows_reduction || earlier.follows_reduction;
      facts.roundings = std::max(facts.roundings, earlier.roundings);
      facts.is_coarse = facts.is_coarse || earlier.is_coarse;
    };
    const auto use = [&](NodeId operand) {
      follow(nodes[operand]);
      ++nodes[operand].users;
      facts.free_indices = united(facts.free_indices, nodes[operand].free_indices);
      facts.reduces = facts.reduces || nodes[operand].reduces;
      facts.varies = facts.varies || nodes[operand].varies;
      facts.reads_earlier = facts.reads_earlier || nodes[operand].reads_earlier;
      facts.loop = std::max(facts.loop, nodes[operand].loop);
    };
    for (const NodeId operand : node.operands) use(operand);
    for (const IndexId index : node.indices) {
      if (program.indices[index].varying_extent < 0) continue;
      use(program.indices[index].varying_extent);
      facts.varies = true;
    }
    if (!node.indices.empty()) {
      std::vector<IndexId> outer;
      std::copy_if(facts.free_indices->begin(), facts.free_indices->end(), std::back_inserter(outer),
                   [&](IndexId index) {
                     return std::find(node.indices.begin(), node.indices.end(), index) == node.indices.end();
                   });
      facts.free_indices = make_set(std::move(outer));
    }
    if (node.op == Op::Read || node.op == Op::ReadOr) {
      ++tensor_users[node.id];
      const Tensor& tensor = program.tensors[node.id];
      if (tensor.value >= 0) follow(nodes[tensor.value]);
      facts.loop = std::max(facts.loop, tensor.loop);
      is_deep = is_deep || (tensor.kind == TensorKind::State && is_float(tensor.type));
      is_deep = is_deep || (tensor.accumulates && facts.is_coarse);
      facts.is_coarse = facts.is_coarse || (tensor.accumulates && is_float(tensor.type));
    }
    facts.follows_reduction = facts.follows_reduction || facts.reduces;
    if (is_float(node.type) && node.op >= Op::Reduce) {
      const bool sums = node.op <= Op::Scan && node.reduction == Reduction::Sum;
      is_deep = is_deep || (sums && facts.is_coarse) || ++facts.roundings > kLongChain;
      facts.is_coarse = facts.is_coarse || sums || is_half(node.type);
    }
    if (is_fold && facts.loop >= 0) bodies[facts.loop].folds.push_back(static_cast<NodeId>(nodes.size()));
    nodes.push_back(std::move(facts));
  }
  for (std::size_t id = 0; id < program.tensors.size(); ++id) {
    const Tensor& tensor = program.tensors[id];
    if (tensor.output) ++tensor_users[id];
    if (tensor.initial) ++tensor_users[*tensor.initial];
    if (tensor.next >= 0) ++tensor_users[tensor.next];
    if (tensor.loop >= 0) bodies[tensor.loop].tensors.push_back(static_cast<TensorId>(id));
    if (tensor.value >= 0) ++nodes[tensor.value].users;
    if (tensor.condition >= 0) ++nodes[tensor.condition].users;
    for (const NodeId subscript : tensor.subscripts) ++nodes[subscript].users;
  }
}

}  // namespace lanecast::frontend
