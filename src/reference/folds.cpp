// The evaluation of reductions and scans.

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "reference/evaluator.h"
#include "reference/order.h"

namespace lanecast::frontend {
namespace {

constexpr std::size_t kReductionSlots = std::size_t{1} << 22;
constexpr std::size_t kMostScanLines = std::size_t{1} << 22;
constexpr std::int64_t kScanStepCost = 12;

}  // namespace

void Evaluator::walk(std::span<const IndexId> indices, Frame& frame, std::span<const std::int32_t> origins,
                     const Walk& visit) {
  if (indices.empty()) return visit.on_points(frame, origins);
  const IndexId index = indices.front();
  const SharedColumn extents = extents_[index] ? share(Column(frame.lanes, *extents_[index]))
                                               : evaluate(program_.indices[index].varying_extent, frame, true);
  Column values;
  Lanes parents;
  Lanes child_origins;
  const auto flush = [&] {
    Frame child{.lanes = parents.size(),
                .rank = frame.rank + 1,
                .parent = &frame,
                .parent_lanes = parents,
                .own_indices = indices.first(1)};
    child.indices.emplace(index, share(std::exchange(values, Column())));
    walk(indices.subspan(1), child, child_origins, visit);
    parents.clear();
    child_origins.clear();
    values.values.reserve(batch_);
  };
  for (std::size_t lane = 0; lane < frame.lanes; ++lane) {
    const Element extent = extents->at(lane);
    if (!extents_[index]) visit.on_varying_extent(origins[lane], extent);
    const std::int64_t end = extent.fault ? 0 : static_cast<std::int64_t>(extent.value);
    for (std::int64_t next = 0; next < end;) {
      const auto count = std::min(end - next, static_cast<std::int64_t>(batch_ - parents.size()));
      parents.insert(parents.end(), count, static_cast<std::int32_t>(lane));
      child_origins.insert(child_origins.end(), count, origins[lane]);
      values.values.resize(parents.size());
      std::iota(values.values.end() - count, values.values.end(), next);
      next += count;
      if (parents.size() == batch_) flush();
    }
  }
  if (!parents.empty()) flush();
}

Column Evaluator::evaluate_reduction(NodeId id, Frame& frame) {
  const std::vector<IndexId>& free = *survey_.nodes[id].free_indices;
  const auto is_state = [&](IndexId index) { return program_.indices[index].is_state(); };
  if (free.size() == frame.rank || std::ranges::any_of(free, is_state)) return reduce(id, frame);
  // It does not depend on every index here, so the same result is asked for again and again.
  auto cache = reductions_.find(id);
  if (cache == reductions_.end()) {
    std::vector<std::optional<std::int64_t>> extents;
    for (const IndexId index : free) extents.push_back(extents_[index]);
    cache = reductions_.try_emplace(id, extents, kReductionSlots, tracking_, id).first;
  }
  Points points;
  for (const IndexId index : free) points.push_back(index_column(index, frame));
  return cache->second.look_up(points, frame.lanes, [&](const Points& missed, std::size_t lanes) {
    Frame own = frame_at(free, missed, lanes);
    return share(reduce(id, own));
  });
}

Column Evaluator::reduce(NodeId id, Frame& frame) {
  const Node& node = program_.nodes[id];
  const NodeId operand = node.operands[0];
  std::vector<Accumulator> accumulators(frame.lanes,
                                        Accumulator(node.reduction, program_.nodes[operand].type, tracking_));
  const auto add_terms = [&](Frame& points, std::span<const std::int32_t> origins) {
    const SharedColumn terms = evaluate(operand, points);
    spend(std::ssize(origins) * (terms->drifts.empty() ? 2 : 6));
    for (std::size_t begin = 0, end = 0; begin < origins.size(); begin = end) {
      end = origins[begin] == origins.back() ? origins.size() : begin + 1;
      while (end < origins.size() && origins[end] == origins[begin]) ++end;
      accumulators[origins[begin]].add(*terms, begin, end);
    }
  };
  const auto add_extent = [&](std::int32_t origin, const Element& extent) { accumulators[origin].add_extent(extent); };
  Lanes origins(frame.lanes);
  std::iota(origins.begin(), origins.end(), 0);
  if (is_sum_of_products(id)) {
    add_products(id, frame, accumulators);
  } else {
    walk(node.indices, frame, origins, {add_terms, add_extent});
  }
  Column result(frame.lanes);
  for (std::size_t lane = 0; lane < frame.lanes; ++lane) result.set(lane, accumulators[lane].result(id));
  return result;
}

Column Evaluator::evaluate_scan(NodeId id, Frame& frame) {
  const Node& node = program_.nodes[id];
  const std::vector<IndexId>& free = *survey_.nodes[id].free_indices;
  Points points;
  Points across;
  for (const IndexId index : free) {
    points.push_back(index_column(index, frame));
    if (index != node.id) across.push_back(points.back());
  }
  const SharedColumn along = index_column(node.id, frame);
  auto& lines = scans_[id];
  if (lines.size() > kMostScanLines) lines.clear();

  Column result(frame.lanes);
  ScanLine* line = nullptr;
  for (std::size_t lane = 0; lane < frame.lanes; ++lane) {
    const auto moved = [&](const SharedColumn& axis) { return axis->values[lane] != axis->values[lane - 1]; };
    if (lane == 0 || std::any_of(across.begin(), across.end(), moved)) {
      std::string key;
      for (const SharedColumn& axis : across) {
        key.append(reinterpret_cast<const char*>(&axis->values[lane]), sizeof(Cell));
      }
      line =
          &lines.try_emplace(key, ScanLine{Accumulator(node.reduction, node.type, tracking_), Column()}).first->second;
    }
    const std::size_t place = along->values[lane];
    if (place >= line->results.size()) extend_scan(id, *line, points, lane, place + 1);
    result.set(lane, line->results.at(place));
  }
  return result;
}

void Evaluator::extend_scan(NodeId id, ScanLine& line, const Points& points, std::size_t lane, std::size_t length) {
  const Node& node = program_.nodes[id];
  const std::vector<IndexId>& free = *survey_.nodes[id].free_indices;
  // A sort needs the whole line, and gathers its terms apart in case the work is cut short.
  const bool sorts = is_sort(node.reduction);
  Column unsorted;
  Column& results = sorts ? unsorted : line.results;
  if (sorts) {
    length = *extents_[node.id];
    spend(*extents_[node.id] * std::bit_width(length) * 2);
  }
  while (results.size() < length) {
    const std::size_t first = results.size();
    const std::size_t count = std::min(batch_, static_cast<std::size_t>(*extents_[node.id]) - first);
    Points stretch;
    for (std::size_t axis = 0; axis < free.size(); ++axis) {
      Column column(count, points[axis]->values[lane]);
      if (free[axis] == node.id) std::iota(column.values.begin(), column.values.end(), first);
      stretch.push_back(share(std::move(column)));
    }
    Frame frame = frame_at(free, stretch, count);
    const SharedColumn terms = evaluate(node.operands[0], frame);
    spend(static_cast<std::int64_t>(count) * kScanStepCost);
    results.resize(first + count);
    for (std::size_t i = 0; i < count; ++i) {
      if (!sorts) line.accumulator.add(*terms, i, i + 1);
      results.set(first + i, sorts ? terms->at(i) : line.accumulator.result(id));
    }
  }
  if (sorts) line.results = sorted(node.reduction, program_.nodes[node.operands[0]].type, unsorted);
}

}  // namespace lanecast::frontend
