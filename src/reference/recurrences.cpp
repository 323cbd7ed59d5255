// The evaluation of recurrences, a step at a time along as many lines as are wanted at once.

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>
#include <unordered_set>
#include <utility>

#include "reference/bounds.h"
#include "reference/evaluator.h"

namespace lanecast::frontend {
namespace {

constexpr std::int64_t kLineLookUpCost = 8;

std::size_t axis_along(const Tensor& tensor) {
  return std::ranges::find(tensor.indices, tensor.along) - tensor.indices.begin();
}

/// A linear recurrence may be taken in parts. Their products round anew, and lose what has shrunk past the type's
/// range.
void allow_regrouping(ScalarType type, double peak, Element& element) {
  const double size = std::abs(real_of(element.value));
  if (is_half(type) || !std::isfinite(size) || (element.radius == 0 && size == std::floor(size))) return;
  const double radius = element.radius + epsilon_of(type) * size + (type == ScalarType::F32 ? FLT_MIN : DBL_MIN) * peak;
  if (!std::isfinite(radius)) return;
  for (float& part : element.drift) part *= static_cast<float>(element.radius / radius);
  element.radius = radius;
}

}  // namespace

std::vector<std::pair<Evaluator::Line*, Cell>> Evaluator::find_lines(TensorId id, const Points& points,
                                                                     std::size_t lanes) {
  const Tensor& tensor = program_.tensors[id];
  const std::vector<std::int64_t>& shape = shape_of(id);
  const std::size_t along = axis_along(tensor);
  spend(static_cast<std::int64_t>(lanes) * kLineLookUpCost);
  std::vector<std::pair<Line*, Cell>> found(lanes);
  for (std::size_t lane = 0; lane < lanes; ++lane) {
    Cell start = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      start = start * shape[axis] + (axis == along ? 0 : points[axis]->values[lane]);
    const Cell place = points[along]->values[lane];
    found[lane] = {&tensors_[id].lines[start], tensor.is_backward ? shape[along] - 1 - place : place};
  }
  return found;
}

Column Evaluator::fetch_recurrence(TensorId id, const Points& points, std::size_t lanes) {
  const std::vector<std::pair<Line*, Cell>> found = find_lines(id, points, lanes);
  struct Wanted {
    Lanes lanes;
    std::vector<Line*> lines;
    Cell length = 0;
  };
  std::map<std::size_t, Wanted> by_length;  // Lines that are equally far go on together.
  std::unordered_set<Line*> listed;
  for (std::size_t lane = 0; lane < lanes; ++lane) {
    const auto [line, place] = found[lane];
    if (place < line->elements.size()) continue;
    Wanted& wanted = by_length[line->elements.size()];
    wanted.length = std::max(wanted.length, place + 1);
    if (!listed.insert(line).second) continue;
    wanted.lanes.push_back(static_cast<std::int32_t>(lane));
    wanted.lines.push_back(line);
  }
  for (const auto& entry : by_length)
    extend_lines(id, points, entry.second.lanes, entry.second.lines, entry.second.length);
  Column result(lanes);
  for (std::size_t lane = 0; lane < lanes; ++lane) result.set(lane, found[lane].first->elements.at(found[lane].second));
  return result;
}

void Evaluator::extend_lines(TensorId id, const Points& points, std::span<const std::int32_t> lanes,
                             std::span<Line* const> lines, Cell length) {
  const Tensor& tensor = program_.tensors[id];
  const std::size_t along = axis_along(tensor);
  const auto extent = static_cast<Cell>(shape_of(id)[along]);
  for (Cell first = lines[0]->elements.size(); first < length; first = lines[0]->elements.size()) {
    // What needs no earlier element is worked out for a stretch of steps at once.
    const std::size_t steps = std::clamp<std::size_t>(batch_ / lines.size(), 1, extent - first);
    Lanes origins;
    Column places;
    for (Cell step = first; step < first + steps; ++step) {
      origins.insert(origins.end(), lanes.begin(), lanes.end());
      places.values.resize(origins.size(), tensor.is_backward ? extent - 1 - step : step);
    }
    Points stretch;
    for (const SharedColumn& axis : points) stretch.push_back(share(gather(*axis, origins)));
    stretch[along] = share(std::move(places));
    Frame all = frame_at(tensor.indices, stretch, origins.size());
    Lanes own(lines.size());
    for (std::size_t step = 0; step < steps; ++step) {
      for (std::size_t n = 0; n < own.size(); ++n) own[n] = static_cast<std::int32_t>(step * own.size() + n);
      Frame frame{
          .lanes = own.size(), .rank = all.rank, .parent = &all, .parent_lanes = own, .is_step_of_recurrence = true};
      const SharedColumn values = evaluate(tensor.value, frame);
      for (std::size_t n = 0; n < lines.size(); ++n) {
        Element element = values->at(n);
        if (bounded() && is_float(tensor.type)) {
          allow_regrouping(tensor.type, lines[n]->peak, element);
          lines[n]->peak = std::max(lines[n]->peak, std::abs(real_of(element.value)));
        }
        lines[n]->elements.resize(first + step + 1);
        lines[n]->elements.set(first + step, element);
      }
    }
  }
}

Column Evaluator::evaluate_earlier(NodeId id, Frame& frame) {
  const Node& node = program_.nodes[id];
  Points points;
  for (const NodeId subscript : node.operands) points.push_back(evaluate(subscript, frame));
  const std::vector<std::pair<Line*, Cell>> found = find_lines(recurrences_.at(node.id), points, frame.lanes);
  Column result(frame.lanes);
  for (std::size_t lane = 0; lane < frame.lanes; ++lane) {
    const auto [line, place] = found[lane];
    if (place < line->elements.size()) result.set(lane, line->elements.at(place));
  }
  return result;
}

}  // namespace lanecast::frontend
