#pragma once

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

/// 0, or one more than the node that failed. A fault travels with a value, and counts only if an output needs that.
using Fault = std::int32_t;

struct Element {
  Cell value = 0;
  double radius = 0;  ///< How far from `value` a right device's result may lie.
  Fault fault = 0;
};

using Lanes = std::vector<std::int32_t>;

/// One node's elements at a batch of points. `radii` and `faults` are empty while they would be all zeros.
struct Column {
  std::vector<Cell> values;
  std::vector<double> radii;
  std::vector<Fault> faults;

  explicit Column(std::size_t size = 0, Cell value = 0) : values(size, value) {}

  std::size_t size() const { return values.size(); }
  bool is_plain() const { return radii.empty() && faults.empty(); }
  double radius(std::size_t lane) const { return radii.empty() ? 0 : radii[lane]; }
  Fault fault(std::size_t lane) const { return faults.empty() ? 0 : faults[lane]; }
  Element at(std::size_t lane) const { return {values[lane], radius(lane), fault(lane)}; }

  void set_radius(std::size_t lane, double radius) {
    if (radius != 0 && radii.empty()) radii.resize(size());
    if (!radii.empty()) radii[lane] = radius;
  }
  void set_fault(std::size_t lane, Fault fault) {
    if (fault != 0 && faults.empty()) faults.resize(size());
    if (!faults.empty()) faults[lane] = fault;
  }
  void set(std::size_t lane, const Element& element) {
    values[lane] = element.value;
    set_radius(lane, element.radius);
    set_fault(lane, element.fault);
  }

  void resize(std::size_t size);
  /// Takes on the faults of a column of the same size.
  void add_faults(const Column& other);
};

using SharedColumn = std::shared_ptr<const Column>;

inline SharedColumn share(Column column) { return std::make_shared<const Column>(std::move(column)); }

/// `from` at each of `lanes`.
Column gather(const Column& from, std::span<const std::int32_t> lanes);
/// The reverse: `from` at `lanes` of a column of `size` zeros.
Column spread(const Column& from, std::span<const std::int32_t> lanes, std::size_t size);

/// The elements at `offsets` of a dense tensor in memory, which need not be aligned.
Column load(ScalarType type, const void* memory, std::span<const Cell> offsets);
void store(ScalarType type, void* memory, std::size_t first, std::span<const Cell> values);

}  // namespace lanecast::frontend
