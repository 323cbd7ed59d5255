#pragma once

// How errors really grow. Radii add every error at its worst, which in a deep program soon allows anything. So a value
// also carries its drift: how far it would move, to first order, in a few reruns that round at random.

#include <array>

#include "reference/column.h"

namespace lanecast::frontend {

/// A rerun makes each error at this share of its bound, which is about what roundings come to.
constexpr double kUsualShare = 0.25;

/// A drift in the value's own units.
class Deviation {
 public:
  Deviation() = default;
  Deviation(const Drift& drift, double radius) { add(drift, radius); }

  void add(const Drift& drift, double scale) {
    for (std::size_t run = 0; run < kReruns; ++run) parts_[run] += drift[run] * scale;
  }
  void add(const Deviation& other, double scale) {
    for (std::size_t run = 0; run < kReruns; ++run) parts_[run] += other.parts_[run] * scale;
  }
  /// Adds a new error of about that size. Equal `key`s err alike, as a device does on equal values. If it may be
  /// `biased`, one rerun takes it upward and one away from zero.
  void add_error(Cell key, double size, double value, bool biased);

  /// The root mean square over the reruns.
  double size() const;
  Drift relative_to(double radius) const;

 private:
  std::array<double, kReruns> parts_ = {};
};

/// The share of its radius that an error is likely to stay within. Products of two errors count by that, or they would
/// feed on the radii's margins and swamp a long iteration.
double likely_share(const Drift& drift);

Cell error_key(NodeId node, Cell value);

/// The errors of a sample of a tensor, which stand for those of its other elements.
struct SampledError {
  double largest = 0;  ///< Of the values. Larger ones err in proportion.
  double radius = 0;
  double squares = 0;  ///< Of the drifts' sizes.
  double count = 0;

  void add(const Element& element);
  /// Makes them those of so many independent roundings.
  void repeat(double times);
  /// Gives the finite values such errors.
  void apply(NodeId node, Column& column) const;
};

/// Gives `result` its drifts once it has its radii, and narrows those that a long chain of operations has swollen.
void follow_operation(NodeId node, const Operation& operation, const Column& a, const Column& b, Column& result);

/// `result` is what `either` made of the two.
void follow_either(NodeId node, const Element& chosen, const Element& other, Element& result);

}  // namespace lanecast::frontend
