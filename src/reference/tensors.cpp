// The evaluation of reads, and of the tensors behind them.

#include <algorithm>
#include <numeric>
#include <utility>

#include "reference/bounds.h"
#include "reference/evaluator.h"
#include "support/fail.h"

namespace lanecast::frontend {
namespace {

/// For each temporary that holds a reduction. A device stores these too.
constexpr std::size_t kCostlySlots = std::size_t{1} << 25;
/// For each that reads one of those, as a layer's activation does its product.
constexpr std::size_t kLayerSlots = std::size_t{1} << 22;
/// Shared among all the others.
constexpr std::size_t kCheapSlots = std::size_t{1} << 25;
constexpr std::size_t kFewestBatchesCached = 8;
constexpr std::int64_t kLookUpCost = 8;

/// Whether each point of a frame of that rank reads an element of its own.
bool reads_once(const Program& program, std::span<const NodeId> subscripts, std::size_t rank) {
  std::size_t distinct = 0;
  for (auto subscript = subscripts.begin(); subscript != subscripts.end(); ++subscript) {
    if (program.nodes[*subscript].op == Op::Index && std::find(subscripts.begin(), subscript, *subscript) == subscript)
      ++distinct;
  }
  return distinct == rank;
}

}  // namespace

std::int64_t Evaluator::count_elements(TensorId tensor) const {
  const std::vector<std::int64_t>& shape = shape_of(tensor);
  return product(std::vector<SizeExpr>(shape.begin(), shape.end())).constant().value();
}

void Evaluator::note_stored(TensorId tensor, const void* memory, const SampledError& error) {
  tensors_[tensor].memory = memory;
  tensors_[tensor].error = error;
  tensors_[tensor].whole.reset();
  tensors_[tensor].lines.clear();
}

Evaluator::Places Evaluator::locate(TensorId tensor, std::span<const NodeId> subscripts, Frame& frame) {
  Places places;
  for (const NodeId subscript : subscripts) places.points.push_back(evaluate(subscript, frame));
  places.offsets.resize(frame.lanes);
  for (std::size_t axis = 0; axis < subscripts.size(); ++axis) {
    const std::span<const Cell> values = places.points[axis]->values;
    const auto extent = static_cast<Cell>(shape_of(tensor)[axis]);
    Cell greatest = 0;
    for (std::size_t lane = 0; lane < values.size(); ++lane) {
      places.offsets[lane] = places.offsets[lane] * extent + values[lane];
      greatest = std::max(greatest, values[lane]);
    }
    if (greatest < extent) continue;
    places.outside.resize(frame.lanes);
    for (std::size_t lane = 0; lane < values.size(); ++lane) places.outside[lane] |= values[lane] >= extent ? 1 : 0;
  }
  return places;
}

std::size_t Evaluator::axis_outside(TensorId tensor, const Points& points, std::size_t lane) const {
  std::size_t axis = 0;
  while (points[axis]->values[lane] < static_cast<Cell>(shape_of(tensor)[axis])) ++axis;
  return axis;
}

SharedColumn Evaluator::evaluate_read(NodeId id, Frame& frame) {
  const Node& node = program_.nodes[id];
  const auto subscripts = std::span(node.operands).first(shape_of(node.id).size());
  const Places places = locate(node.id, subscripts, frame);
  const bool first_time = survey_.tensor_users[node.id] == 1 && reads_once(program_, subscripts, frame.rank);
  if (places.outside.empty()) {
    SharedColumn values = fetch(node.id, places, first_time);
    const bool plain =
        std::all_of(places.points.begin(), places.points.end(), [](const auto& axis) { return axis->is_plain(); });
    const ScalarType stored = program_.tensors[node.id].type;
    if (plain && (node.type == stored || is_widening(stored, node.type))) return values;
    return share(finish_read(id, frame, places, *values));
  }
  Lanes inside;
  Places kept;
  for (std::size_t lane = 0; lane < frame.lanes; ++lane) {
    if (places.outside[lane] != 0) continue;
    inside.push_back(static_cast<std::int32_t>(lane));
    kept.offsets.push_back(places.offsets[lane]);
  }
  for (const SharedColumn& axis : places.points) kept.points.push_back(share(gather(*axis, inside)));
  Column values = inside.empty() ? Column(frame.lanes) : spread(*fetch(node.id, kept, first_time), inside, frame.lanes);
  return share(finish_read(id, frame, places, std::move(values)));
}

/// Converts the values, and deals with subscripts that are out of range, faulty or inexact.
Column Evaluator::finish_read(NodeId id, Frame& frame, const Places& places, Column values) {
  const Node& node = program_.nodes[id];
  if (const ScalarType stored = program_.tensors[node.id].type;
      stored != node.type && !is_widening(stored, node.type)) {
    const Operation cast{Op::Cast, node.type, stored, stored};
    const Column before = values;
    compute(cast, before.values, before.values, values.values);
    if (bounded()) bound_operation(cast, before, before, values);
  }
  SharedColumn fallback;
  if (node.op == Op::ReadOr && !places.outside.empty()) {
    fallback =
        evaluate_guarded(node.operands.back(), frame, [&](std::size_t lane) { return places.outside[lane] != 0; });
  }
  for (std::size_t lane = 0; lane < places.outside.size(); ++lane) {
    if (places.outside[lane] == 0) continue;
    const std::size_t axis = axis_outside(node.id, places.points, lane);
    values.set(
        lane, fallback ? fallback->at(lane) : Element{.fault = Fault::at(id, axis, places.points[axis]->values[lane])});
  }
  for (const SharedColumn& axis : places.points) {
    for (std::size_t lane = 0; lane < axis->radii.size(); ++lane) {
      if (axis->radii[lane] > 0)
        values.set(lane, {values.values[lane], node.type == ScalarType::Bool ? 1 : kUnbounded});
    }
    for (std::size_t lane = 0; lane < axis->faults.size(); ++lane) {
      if (axis->faults[lane]) values.set_fault(lane, axis->faults[lane]);
    }
  }
  return values;
}

/// `first_time` promises that no element is asked for twice.
SharedColumn Evaluator::fetch(TensorId id, const Places& places, bool first_time) {
  const Tensor& tensor = program_.tensors[id];
  TensorState& state = tensors_[id];
  const std::size_t lanes = places.offsets.size();
  if (state.memory) {
    Column column = load(tensor.type, state.memory, places.offsets);
    state.error.apply(tensor.value, column);
    if (bounded()) allow_flushing(tensor.type, column);
    return share(std::move(column));
  }
  if (tensor.kind != TensorKind::Map && tensor.kind != TensorKind::Recurrence) {
    const Column& all = whole(id);
    Column column(lanes);
    for (std::size_t lane = 0; lane < lanes; ++lane) column.set(lane, all.at(places.offsets[lane]));
    return share(std::move(column));
  }
  // The reader answers for what is doubtful in its own subscripts.
  Points points = places.points;
  for (SharedColumn& axis : points) {
    if (axis->is_plain()) continue;
    Column plain;
    plain.values = axis->values;
    axis = share(std::move(plain));
  }
  if (tensor.kind == TensorKind::Recurrence) return share(fetch_recurrence(id, points, lanes));
  const auto compute = [&](const Points& wanted, std::size_t count) {
    Frame frame = frame_at(tensor.indices, wanted, count);
    return evaluate(tensor.value, frame);
  };
  if (first_time) return compute(points, lanes);
  if (!state.cache) {
    std::size_t slots = std::max(kCheapSlots / tensors_.size(), kFewestBatchesCached * batch_);
    const NodeFacts& facts = survey_.nodes[tensor.value];
    if (facts.follows_reduction) slots = std::max(slots, kLayerSlots);
    // A sample touches a page here and there, so a table that cannot be held whole gets no more.
    if (facts.reduces && (!bounded() || count_points(tensor.indices).value_or(INT64_MAX) <= std::int64_t{kCostlySlots}))
      slots = kCostlySlots;
    state.cache.emplace(std::vector<std::optional<std::int64_t>>(state.shape.begin(), state.shape.end()), slots,
                        tracking_, id);
  }
  spend(static_cast<std::int64_t>(lanes) * kLookUpCost);
  return share(state.cache->look_up(points, lanes, compute));
}

const Column& Evaluator::whole(TensorId id) {
  const Tensor& tensor = program_.tensors[id];
  std::optional<Column>& column = tensors_[id].whole;
  if (column) return *column;
  if (tensor.kind == TensorKind::Scatter) return column.emplace(scatter(id));
  if (tensor.kind == TensorKind::Final) {
    run_tensor_loop(program_.tensors[*tensor.initial].loop);
    return *column;
  }
  if (tensor.kind != TensorKind::Table) bug("the input '{}' has no data", tensor.name);
  column.emplace();
  for (const std::uint64_t bits : tensor.table) column->values.push_back(to_cell(tensor.type, bits));
  if (bounded()) allow_flushing(tensor.type, *column);
  return *column;
}

SharedColumn Evaluator::elements(TensorId tensor, std::span<const Run> runs) {
  Places places;
  for (const Run& run : runs) {
    places.offsets.resize(places.offsets.size() + run.count);
    std::iota(places.offsets.end() - run.count, places.offsets.end(), run.first);
  }
  places.points = subscripts_of(shape_of(tensor), runs);
  return fetch(tensor, places, !bounded() || survey_.tensor_users[tensor] == 1);
}

SharedColumn Evaluator::needed_elements(TensorId tensor, std::span<const Run> runs) {
  // A scatter into nothing has no element to carry its fault.
  if (runs.empty() && program_.tensors[tensor].kind == TensorKind::Scatter) whole(tensor);
  if (runs.empty()) return share(Column());
  SharedColumn column = elements(tensor, runs);
  for (const Fault& fault : column->faults) {
    if (fault) raise(fault);
  }
  return column;
}

}  // namespace lanecast::frontend
