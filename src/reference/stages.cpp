#include "reference/stages.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "program/prune.h"
#include "reference/survey.h"
#include "support/scalar.h"

namespace lanecast::frontend {
namespace {

constexpr double kWorkPerTerm = 2;
/// Once there are stages, they leave this share of the limit to compute.
constexpr double kShareLeft = 1.0 / 64;
constexpr double kMostStagedBytes = 0x1p32;
constexpr int kDeepestSubscript = 8;

/// Estimates the box of each tensor that one element of each output needs, and the terms of the reductions in it.
class Reach {
 public:
  Reach(const Program& program, std::span<const std::int64_t> sizes)
      : program_(program), survey_(program), boxes_(program.tensors.size()), seen_by_(program.nodes.size(), -1) {
    for (const Index& index : program.indices)
      counts_.push_back(index.extent ? static_cast<double>(index.extent->evaluate(sizes)) : 1);
    for (const Tensor& tensor : program.tensors) {
      std::vector<double>& shape = shapes_.emplace_back();
      for (const SizeExpr& extent : tensor.shape) shape.push_back(static_cast<double>(extent.evaluate(sizes)));
    }
  }

  /// For each tensor, once its readers have been asked.
  double count_terms(TensorId id) {
    const Tensor& tensor = program_.tensors[id];
    boxes_[id].resize(tensor.shape.size(), 1);
    if (tensor.initial) boxes_[*tensor.initial] = shapes_[*tensor.initial];
    if (tensor.value < 0) return 0;
    if (tensor.kind != TensorKind::Scatter && tensor.loop < 0) {
      for (std::size_t axis = 0; axis < tensor.indices.size(); ++axis) {
        if (tensor.indices[axis] != tensor.along) counts_[tensor.indices[axis]] = boxes_[id][axis];
      }
    }
    double terms = 0;
    std::vector<NodeId> pending = tensor.subscripts;
    pending.push_back(tensor.value);
    while (!pending.empty()) {
      const NodeId next = pending.back();
      pending.pop_back();
      if (std::exchange(seen_by_[next], id) == id) continue;
      const Node& node = program_.nodes[next];
      pending.insert(pending.end(), node.operands.begin(), node.operands.end());
      if (node.op == Op::Reduce) terms += points_of(node.operands[0]);
      if (node.op == Op::Read || node.op == Op::ReadOr) note_read(node);
    }
    return terms;
  }

  double bytes_of(TensorId id) const {
    const auto size = static_cast<double>(size_of(program_.tensors[id].type));
    return std::accumulate(shapes_[id].begin(), shapes_[id].end(), size, std::multiplies());
  }

 private:
  double points_of(NodeId id) const {
    double points = 1;
    for (const IndexId index : *survey_.nodes[id].free_indices) points *= counts_[index];
    return points;
  }

  /// How many values a subscript takes.
  double span_of(NodeId id, int depth) const {
    const Node& node = program_.nodes[id];
    const double points = points_of(id);
    if (depth == kDeepestSubscript || node.operands.size() != 2) return points;
    const double both = span_of(node.operands[0], depth + 1) + span_of(node.operands[1], depth + 1) - 1;
    return node.op == Op::Add || node.op == Op::Sub ? std::min(points, both) : points;
  }

  void note_read(const Node& read) {
    std::vector<double>& box = boxes_[read.id];
    box.resize(shapes_[read.id].size(), 1);
    for (std::size_t axis = 0; axis < box.size(); ++axis)
      box[axis] = std::max(box[axis], std::min(shapes_[read.id][axis], span_of(read.operands[axis], 0)));
  }

  const Program& program_;
  Survey survey_;
  std::vector<double> counts_;  ///< Of each index's values.
  std::vector<std::vector<double>> shapes_;
  std::vector<std::vector<double>> boxes_;
  std::vector<TensorId> seen_by_;
};

}  // namespace

std::vector<TensorId> choose_stages(const Program& program, std::span<const std::int64_t> sizes, std::int64_t effort) {
  const double limit = static_cast<double>(effort) / kUsualEffort * kWorkLimit;
  Reach reach(program, sizes);
  std::vector<std::pair<double, TensorId>> candidates;
  double work = 0;
  for (auto id = static_cast<TensorId>(program.tensors.size()); id-- > 0;) {
    const Tensor& tensor = program.tensors[id];
    const double own = reach.count_terms(id) * kWorkPerTerm;
    if (tensor.kind != TensorKind::Map || tensor.loop >= 0 || !is_float(tensor.type) || tensor.shape.empty()) continue;
    candidates.emplace_back(own, id);
    work += own;
  }
  if (work <= limit) return {};
  std::ranges::sort(candidates, std::greater());
  std::vector<TensorId> stages;
  double bytes = 0;
  for (const auto& [own, id] : candidates) {
    if (work <= kShareLeft * limit) break;
    if (bytes + reach.bytes_of(id) > kMostStagedBytes) continue;
    bytes += reach.bytes_of(id);
    work -= own;
    stages.push_back(id);
  }
  std::ranges::sort(stages);
  return stages;
}

Program with_outputs(Program program, std::span<const TensorId> tensors) {
  for (Tensor& tensor : program.tensors) tensor.output.reset();
  program.signature.outputs.clear();
  for (const TensorId id : tensors) {
    Tensor& tensor = program.tensors[id];
    tensor.output = static_cast<int>(program.signature.outputs.size());
    const std::string unique_name = "stage_of_check_" + std::to_string(id);
    program.signature.outputs.push_back({unique_name, ParameterKind::Tensor, tensor.type, tensor.shape});
  }
  prune(program);
  return program;
}

}  // namespace lanecast::frontend
