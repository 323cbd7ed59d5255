#pragma once

// How a nest touches memory: what its cost model reads off the offsets.

#include "schedule/choose/nest.h"

namespace lanecast::schedule {

class Traffic {
 public:
  struct Access {
    Term offset = nullptr;
    Term load = nullptr;  ///< Null for a store.
    int element_bytes = 0;
    double bytes = 0;  ///< Of the distinct elements that it touches.
  };

  Traffic(Chooser& chooser, const Nest& nest);

  const std::vector<Access>& accesses() const { return accesses_; }
  /// Large enough beside the largest to decide the speed.
  bool is_heavy(const Access& access) const { return 8 * access.bytes >= largest_; }
  /// The bytes of the largest access that follows any of `axes`.
  double largest_along(std::span<const Term> axes) const;
  /// Whether some load follows `along`, and is the same for all the points of an axis among `rows`.
  bool is_shared(std::span<const Term> along, std::span<const Term> rows) const;
  /// The bytes of the accesses in which neighbours along `axis` are neighbours, or nearly, in memory.
  double bytes_along(Term axis, bool loads_only = false) const;
  /// Lanes that make a full vector of the widest heavy access.
  int natural_lanes() const;
  /// Bytes that one point of the nest loads from heavy accesses.
  int bytes_per_point() const;
  /// How many loads go where data say for each point along `axis`.
  int gathers_along(Term axis) const;
  /// The fraction of its loads that a thread saves by taking `copies` neighbours along `axis`.
  double saving_along(Term axis, int copies) const;
  /// The fraction of the arithmetic, and how many instructions, that all points along `axis` have in common.
  std::pair<double, double> shared_work_along(Term axis) const;
  /// How many accesses would need a separate offset for each lane if vectors ran on from one row of `axes` into the
  /// next.
  int gathers_if_flattened(std::span<const Term> axes, int lanes, bool counts_masks = true) const;

 private:
  Chooser& chooser_;
  std::vector<Term> roots_;
  std::vector<Access> accesses_;
  double largest_ = 0;
};

}  // namespace lanecast::schedule
