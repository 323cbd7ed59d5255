#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "program/arithmetic.h"

namespace lanecast::frontend {

/// The radius of a value of which nothing can be said: a right device may give anything, NaN included.
constexpr double kUnbounded = std::numeric_limits<double>::infinity();

/// What failed. It travels with a value, and counts only if an output needs that.
struct Fault {
  static constexpr std::uint32_t kAxes = 8;

  std::uint32_t site = 0;  ///< 0 for none.
  Cell subscript = 0;

  static Fault at(NodeId node, std::size_t axis = 0, Cell subscript = 0) {
    return {static_cast<std::uint32_t>((node + 1) * kAxes + axis), subscript};
  }
  NodeId node() const { return static_cast<NodeId>(site / kAxes) - 1; }
  std::size_t axis() const { return site % kAxes; }
  explicit operator bool() const { return site != 0; }
};

constexpr std::size_t kReruns = 8;

/// A float's error in each rerun of drift.h, in units of its radius. Zeros where that is not followed.
using Drift = std::array<float, kReruns>;

inline bool is_known(const Drift& drift) { return drift.back() != 0; }

struct Element {
  Cell value = 0;
  double radius = 0;  ///< How far from `value` a right device's result may lie.
  Fault fault = {};
  Drift drift = {};
};

using Lanes = std::vector<std::int32_t>;

/// What is worked out beside each value.
enum class Tracking : std::uint8_t { Values, Radii, Drifts };

/// One node's elements at a batch of points. All but `values` are empty while they would be all zeros.
struct Column {
  std::vector<Cell> values;
  std::vector<double> radii;
  std::vector<Fault> faults;
  std::vector<Drift> drifts;

  explicit Column(std::size_t size = 0, Cell value = 0) : values(size, value) {}

  std::size_t size() const { return values.size(); }
  bool is_plain() const { return radii.empty() && faults.empty(); }
  double radius(std::size_t lane) const { return radii.empty() ? 0 : radii[lane]; }
  Fault fault(std::size_t lane) const { return faults.empty() ? Fault() : faults[lane]; }
  Drift drift(std::size_t lane) const { return drifts.empty() ? Drift() : drifts[lane]; }
  Element at(std::size_t lane) const { return {values[lane], radius(lane), fault(lane), drift(lane)}; }

  void set_radius(std::size_t lane, double radius) {
    if (radius != 0 && radii.empty()) radii.resize(size());
    if (!radii.empty()) radii[lane] = radius;
  }
  void set_fault(std::size_t lane, Fault fault) {
    if (fault && faults.empty()) faults.resize(size());
    if (!faults.empty()) faults[lane] = fault;
  }
  void set(std::size_t lane, const Element& element) {
    values[lane] = element.value;
    set_radius(lane, element.radius);
    set_fault(lane, element.fault);
    if (is_known(element.drift) && drifts.empty()) drifts.resize(size());
    if (!drifts.empty()) drifts[lane] = element.drift;
  }

  void resize(std::size_t size);
  /// Takes on the faults of a column of the same size.
  void add_faults(const Column& other);
};

using SharedColumn = std::shared_ptr<const Column>;

inline SharedColumn share(Column column) { return std::make_shared<const Column>(std::move(column)); }

/// One column of subscripts for each dimension.
using Points = std::vector<SharedColumn>;

/// Consecutive elements of a tensor, in row-major order.
struct Run {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

Points subscripts_of(std::span<const std::int64_t> shape, std::span<const Run> runs);

/// `from` at each of `lanes`.
Column gather(const Column& from, std::span<const std::int32_t> lanes);
/// The reverse: `from` at `lanes` of a column of `size` zeros.
Column spread(const Column& from, std::span<const std::int32_t> lanes, std::size_t size);

/// The elements at `offsets` of a dense tensor in memory, which need not be aligned.
Column load(ScalarType type, const void* memory, std::span<const Cell> offsets);
void store(ScalarType type, void* memory, std::size_t first, std::span<const Cell> values);

}  // namespace lanecast::frontend
