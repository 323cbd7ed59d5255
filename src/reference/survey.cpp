#include "reference/survey.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace lanecast::frontend {
namespace {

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

Survey::Survey(const Program& program) : tensor_users(program.tensors.size()) {
  const IndexSet none = make_set({});
  for (const Node& node : program.nodes) {
    NodeFacts facts{.free_indices = node.op == Op::Index || node.op == Op::Scan ? make_set({node.id}) : none,
                    .reduces = node.op == Op::Reduce || node.op == Op::Scan};
    const auto use = [&](NodeId operand) {
      ++nodes[operand].users;
      facts.free_indices = united(facts.free_indices, nodes[operand].free_indices);
      facts.reduces = facts.reduces || nodes[operand].reduces;
      facts.varies = facts.varies || nodes[operand].varies;
    };
    for (const NodeId operand : node.operands) use(operand);
    for (const IndexId index : node.indices) {
      if (program.indices[index].extent) continue;
      use(program.indices[index].varying_extent);
      facts.varies = true;
    }
    if (node.op == Op::Reduce) {
      std::vector<IndexId> outer;
      std::set_difference(facts.free_indices->begin(), facts.free_indices->end(), node.indices.begin(),
                          node.indices.end(), std::back_inserter(outer));
      facts.free_indices = make_set(std::move(outer));
    }
    if (node.op == Op::Read || node.op == Op::ReadOr) ++tensor_users[node.id];
    nodes.push_back(std::move(facts));
  }
  for (std::size_t id = 0; id < program.tensors.size(); ++id) {
    const Tensor& tensor = program.tensors[id];
    if (tensor.output) ++tensor_users[id];
    if (tensor.initial) ++tensor_users[*tensor.initial];
    if (tensor.value >= 0) ++nodes[tensor.value].users;
    for (const NodeId subscript : tensor.subscripts) ++nodes[subscript].users;
  }
}

}  // namespace lanecast::frontend
