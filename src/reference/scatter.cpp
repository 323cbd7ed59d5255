// The evaluation of a scatter.

#include <algorithm>
#include <cmath>
#include <utility>

#include "reference/bounds.h"
#include "reference/evaluator.h"
#include "support/fail.h"
#include "support/scalar.h"

namespace lanecast::frontend {
namespace {

constexpr std::int64_t kMostElements = std::int64_t{1} << 32;
/// A store whose inexact subscripts could reach more elements than this leaves the whole target undecided.
constexpr double kMostCandidates = 64;
/// Following drifts takes 80 bytes for each element.
constexpr std::size_t kMostDrifts = std::size_t{1} << 22;
/// Units of work for each store, and for each element of the target.
constexpr std::int64_t kStoreCost = 10;

}  // namespace

class Evaluator::Scatter {
 public:
  Scatter(Evaluator& evaluator, TensorId id)
      : evaluator_(evaluator), id_(id), tensor_(evaluator.program_.tensors[id]), type_(tensor_.type) {}

  Column run() {
    start();
    Frame root;
    constexpr std::int32_t kOrigin[] = {0};
    evaluator_.walk(tensor_.indices, root, kOrigin, {[&](Frame& frame, auto) { take_points(frame); }});
    finish();
    return std::move(target_);
  }

 private:
  bool adds() const { return tensor_.accumulates && tensor_.combine == Reduction::Sum; }

  void start() {
    const std::int64_t elements = evaluator_.count_elements(id_);
    if (elements > kMostElements) {
      fail(ErrorKind::Data, "'{}' has {} elements, too big for the host, where a scatter's limit is {}", tensor_.name,
           elements, kMostElements);
    }
    evaluator_.spend(elements * kStoreCost);
    target_ = Column(elements, Accumulator(tensor_.combine, type_, Tracking::Values).result(0).value);
    const auto batch = static_cast<std::int64_t>(evaluator_.batch());
    for (std::int64_t first = 0; tensor_.initial && first < elements; first += batch) {
      const Run run{first, std::min(batch, elements - first)};
      const SharedColumn initial = evaluator_.elements(*tensor_.initial, {&run, 1});
      for (std::size_t lane = 0; lane < initial->size(); ++lane) target_.set(first + lane, initial->at(lane));
    }
  }

  void take_points(Frame& frame) {
    if (tensor_.condition < 0) return take_batch(frame, Column(frame.lanes, 1));
    const SharedColumn condition = evaluator_.evaluate(tensor_.condition, frame, true);
    Lanes lanes;
    for (std::size_t lane = 0; lane < frame.lanes; ++lane) {
      if (condition->fault(lane)) evaluator_.raise(condition->fault(lane));
      if (condition->values[lane] != 0 || condition->radius(lane) > 0) lanes.push_back(static_cast<std::int32_t>(lane));
    }
    Frame selection{.lanes = lanes.size(), .rank = frame.rank, .parent = &frame, .parent_lanes = lanes};
    if (!lanes.empty()) take_batch(selection, gather(*condition, lanes));
  }

  void take_batch(Frame& frame, const Column& condition) {
    const Places places = evaluator_.locate(id_, tensor_.subscripts, frame);
    const SharedColumn values = evaluator_.evaluate(tensor_.value, frame);
    evaluator_.spend(static_cast<std::int64_t>(frame.lanes) * kStoreCost);
    const bool plain =
        std::all_of(places.points.begin(), places.points.end(), [](const auto& axis) { return axis->is_plain(); });
    for (std::size_t lane = 0; lane < frame.lanes; ++lane) {
      const Element value = values->at(lane);
      const bool is_open = condition.radius(lane) > 0;
      const bool doubtful = (!plain || is_open) && spread_doubt(places.points, lane, value, is_open);
      if (condition.values[lane] == 0 || (is_open && value.fault)) continue;
      if (!places.outside.empty() && places.outside[lane] != 0) {
        if (doubtful) continue;
        const std::size_t axis = evaluator_.axis_outside(id_, places.points, lane);
        const std::string subscript = std::to_string(static_cast<std::int64_t>(places.points[axis]->values[lane]));
        throw Error(ErrorKind::Data, bad_store_message(evaluator_.program_, tensor_, axis, subscript));
      }
      if (tensor_.combine != Reduction::Sum) {
        keep_extreme(places.offsets[lane], value);
      } else if (tensor_.accumulates) {
        add(places.offsets[lane], value);
      } else {
        put(places.offsets[lane], value);
      }
    }
  }

  /// Widens the radius of each element that inexact subscripts, or a store that `is_open`, could reach. False if
  /// there is no such doubt.
  bool spread_doubt(const Points& points, std::size_t lane, const Element& value, bool is_open) {
    double candidates = 1;
    for (const SharedColumn& axis : points) {
      if (axis->fault(lane) && !is_open) evaluator_.raise(axis->fault(lane));
      candidates *= 2 * std::ceil(axis->radius(lane)) + 1;
    }
    if (candidates == 1 && !is_open) return false;
    all_undecided_ = all_undecided_ || candidates > kMostCandidates;
    if (all_undecided_) return true;
    std::vector<Cell> offsets = {0};
    for (std::size_t axis = 0; axis < points.size(); ++axis) {
      const auto extent = static_cast<Cell>(evaluator_.shape_of(id_)[axis]);
      const auto reach = static_cast<Cell>(std::ceil(points[axis]->radius(lane)));
      for (const Cell outer : std::exchange(offsets, {})) {
        for (Cell step = 0; step <= 2 * reach; ++step) {
          const Cell subscript = points[axis]->values[lane] - reach + step;
          if (subscript < extent) offsets.push_back(outer * extent + subscript);
        }
      }
    }
    const double size = std::abs(number_of(type_, value.value)) + value.radius;
    doubts_.resize(target_.size());
    for (const Cell offset : offsets) doubts_[offset] += adds() && std::isfinite(size) ? size : kUnbounded;
    return true;
  }

  void add(Cell offset, const Element& value) {
    Cell& total = target_.values[offset];
    const bool sizes = is_float(type_) && evaluator_.bounded();
    if (sizes && sums_.empty()) {
      sums_.resize(target_.size());
      if (evaluator_.tracking_ == Tracking::Drifts && target_.size() <= kMostDrifts) drifts_.resize(target_.size());
    }
    if (sizes && sums_[offset].count == 0) note_term(offset, target_.at(offset));
    total = is_float(type_) ? cell_of(real_of(total) + real_of(value.value)) : total + value.value;
    if (sizes) {
      note_term(offset, value);
    } else if (value.radius > 0) {
      target_.set_radius(offset, target_.radius(offset) + value.radius);
    }
    if (value.fault) target_.set_fault(offset, value.fault);
  }

  void keep_extreme(Cell offset, const Element& value) {
    const Operation operation{tensor_.combine == Reduction::Max ? Op::Max : Op::Min, type_, type_, type_};
    target_.values[offset] = compute(operation, target_.values[offset], value.value);
    target_.set_radius(offset, std::max(target_.radius(offset), value.radius));
    if (value.fault) target_.set_fault(offset, value.fault);
  }

  void note_term(Cell offset, const Element& term) {
    SumSize& sum = sums_[offset];
    sum.add(real_of(term.value), term.radius);
    sum.note_partial_sum(real_of(target_.values[offset]));
    ++sum.count;
    if (!drifts_.empty() && is_known(term.drift)) drifts_[offset].add({term.drift, term.radius}, 1);
  }

  void put(Cell offset, const Element& value) {
    written_.resize(evaluator_.bounded() ? target_.size() : 0);
    if (written_.empty() || !written_[offset]) {
      if (!written_.empty()) written_[offset] = true;
      return target_.set(offset, value);
    }
    // Any one of the colliding values may win. For an output, the device's own result shows which did.
    const Element earlier = target_.at(offset);
    if (earlier.value == value.value && earlier.radius == value.radius && !earlier.fault && !value.fault) return;
    if (!tensor_.output) return target_.set(offset, either(type_, value, earlier));
    const Cell seen = load(type_, evaluator_.observed_[*tensor_.output], {&offset, 1}).values[0];
    if (earlier.fault || distance(type_, earlier.value, seen) > earlier.radius) target_.set(offset, value);
  }

  void finish() {
    if (adds()) {
      const ScalarType wide = is_float(type_) ? ScalarType::F64 : ScalarType::I64;
      compute({Op::Cast, type_, wide, wide}, std::vector(target_.values), target_.values, target_.values);
    }
    for (std::size_t offset = 0; evaluator_.bounded() && offset < target_.size(); ++offset) {
      if (!sums_.empty() && sums_[offset].count > 0) {
        Element total{.value = target_.values[offset], .fault = target_.fault(offset)};
        bound_sum(type_, kScatterError, sums_[offset], drifts_.empty() ? nullptr : &drifts_[offset], tensor_.value,
                  total);
        target_.set(offset, total);
      }
      double radius = target_.radius(offset);
      if (!doubts_.empty() && doubts_[offset] > 0) {
        radius += doubts_[offset] * (1 + (is_float(type_) ? kScatterError : 0));
        if (is_float(type_)) radius += epsilon_of(type_) * std::abs(real_of(target_.values[offset]));
        if (!target_.drifts.empty()) target_.drifts[offset] = {};
      }
      if (all_undecided_ || std::isnan(radius)) radius = kUnbounded;
      target_.set_radius(offset, type_ == ScalarType::Bool ? std::min(radius, 1.0) : radius);
    }
  }

  Evaluator& evaluator_;
  TensorId id_;
  const Tensor& tensor_;
  ScalarType type_;
  Column target_;
  // Each of these is empty until it is needed for radii.
  std::vector<SumSize> sums_;
  std::vector<SumDrift> drifts_;
  std::vector<double> doubts_;
  std::vector<bool> written_;
  bool all_undecided_ = false;
};

Column Evaluator::scatter(TensorId tensor) { return Scatter(*this, tensor).run(); }

}  // namespace lanecast::frontend
