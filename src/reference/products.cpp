// The evaluation of sums of products, a row of each factor at a time, so that neighbours share their factors.

#include <algorithm>
#include <numeric>
#include <utility>

#include "reference/evaluator.h"
#include "support/scalar.h"

namespace lanecast::frontend {
namespace {

/// Below this, finding the rows costs more than it saves.
constexpr std::int64_t kLeastDepth = 16;
/// Rows are kept for later batches up to this many bytes, which holds the weights of a network such as ResNet-50.
constexpr std::size_t kRowBytes = std::size_t{400} << 20;
constexpr std::int64_t kRowLookUpCost = 24;
constexpr std::int64_t kProductsPerUnit = 3;

}  // namespace

/// How many points the indices have, if that is fixed and can be counted.
std::optional<std::int64_t> Evaluator::count_points(std::span<const IndexId> indices) const {
  std::int64_t count = 1;
  for (const IndexId index : indices) {
    if (!extents_[index] || __builtin_mul_overflow(count, *extents_[index], &count)) return std::nullopt;
  }
  return count;
}

bool Evaluator::is_sum_of_products(NodeId id) const {
  const Node& node = program_.nodes[id];
  if (node.reduction != Reduction::Sum || !is_float(node.type) || program_.nodes[node.operands[0]].op != Op::Mul)
    return false;
  std::vector<IndexId> all = *survey_.nodes[id].free_indices;
  all.insert(all.end(), node.indices.begin(), node.indices.end());
  return count_points(all) && count_points(node.indices) >= kLeastDepth;
}

void Evaluator::add_products(NodeId id, Frame& frame, std::span<Accumulator> accumulators) {
  const Node& node = program_.nodes[id];
  const std::vector<NodeId>& factors = program_.nodes[node.operands[0]].operands;
  const std::int64_t depth = *count_points(node.indices);
  const auto batch = static_cast<std::int64_t>(batch_);
  for (std::int64_t first = 0; first < depth; first += batch) {
    const Run part{first, std::min(batch, depth - first)};
    const std::vector<SharedRow> left = factor_rows(id, 0, frame, part);
    const std::vector<SharedRow> right = factors[0] == factors[1] ? left : factor_rows(id, 1, frame, part);
    for (std::size_t lane = 0; lane < frame.lanes; ++lane) {
      spend(kRowLookUpCost + part.count / kProductsPerUnit + std::ssize(left[lane]->inexact) +
            std::ssize(right[lane]->inexact));
      accumulators[lane].add_products(*left[lane], *right[lane]);
    }
  }
}

/// For each lane, one factor's values over a `part` of the sum's points.
std::vector<SharedRow> Evaluator::factor_rows(NodeId sum, int side, Frame& frame, Run part) {
  const Node& node = program_.nodes[sum];
  const NodeId factor = program_.nodes[node.operands[0]].operands[side];
  std::vector<IndexId> outer = *survey_.nodes[sum].free_indices;
  const auto unused = std::erase_if(outer, [&](IndexId index) { return !survey_.nodes[factor].depends_on(index); });
  const std::int64_t depth = *count_points(node.indices);
  const bool is_kept = unused > 0 && *count_points(outer) * depth <= std::int64_t{kRowBytes / sizeof(Cell) / 2};

  Points points;
  std::vector<Cell> keys(frame.lanes);
  for (const IndexId index : outer) {
    points.push_back(index_column(index, frame));
    for (std::size_t lane = 0; lane < frame.lanes; ++lane)
      keys[lane] = keys[lane] * *extents_[index] + points.back()->values[lane];
  }
  for (Cell& key : keys) key = key * depth + part.first;

  const std::int64_t shelf = std::int64_t{sum} * 2 + side;
  Rows found;
  Lanes missing;
  for (std::size_t lane = 0; lane < frame.lanes; ++lane) {
    const auto [place, is_new] = found.try_emplace(keys[lane]);
    if (!is_new) continue;
    const Rows& kept = rows_[shelf];
    if (const auto known = kept.find(keys[lane]); known != kept.end()) {
      place->second = known->second;
    } else {
      missing.push_back(static_cast<std::int32_t>(lane));
    }
  }

  const std::size_t at_once = batch_ / part.count;
  for (std::size_t first = 0; first < missing.size(); first += at_once) {
    const auto lanes = std::span(missing).subspan(first, std::min(at_once, missing.size() - first));
    Points heads;
    for (const SharedColumn& axis : points) heads.push_back(share(gather(*axis, lanes)));
    Frame parent = frame_at(outer, heads, lanes.size());
    const SharedColumn values = evaluate_rows(factor, parent, node.indices, part);
    for (std::size_t i = 0; i < lanes.size(); ++i) {
      const auto row = std::make_shared<const Row>(*values, i * part.count, part.count, tracking_);
      found[keys[lanes[i]]] = row;
      if (!is_kept) continue;
      if ((row_bytes_ += row->bytes()) > kRowBytes) {
        rows_.clear();
        row_bytes_ = 0;
      }
      rows_[shelf].emplace(keys[lanes[i]], row);
    }
  }
  std::vector<SharedRow> rows;
  for (const Cell key : keys) rows.push_back(found[key]);
  return rows;
}

/// The node at a `part` of the points of `indices`, for each lane of `parent` in turn.
SharedColumn Evaluator::evaluate_rows(NodeId id, Frame& parent, std::span<const IndexId> indices, Run part) {
  Lanes parents;
  for (std::size_t lane = 0; lane < parent.lanes; ++lane)
    parents.insert(parents.end(), part.count, static_cast<std::int32_t>(lane));
  std::vector<std::int64_t> shape;
  for (const IndexId index : indices) shape.push_back(*extents_[index]);
  Frame child = frame_at(indices, subscripts_of(shape, std::vector(parent.lanes, part)), parents.size());
  child.rank += parent.rank;
  child.parent = &parent;
  child.parent_lanes = parents;
  child.own_indices = indices;
  return evaluate(id, child);
}

}  // namespace lanecast::frontend
