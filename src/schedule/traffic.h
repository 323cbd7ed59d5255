#pragma once

// How a nest touches memory: what its cost model reads off the offsets.

#include "schedule/nest.h"

namespace lanecast::schedule {

class Traffic {
 public:
  struct Stream {
    Term offset = nullptr;
    Term load = nullptr;  ///< Null for a store.
    int element_bytes = 0;
    double bytes = 0;  ///< Of the distinct elements that it touches.
  };

  Traffic(Planner& planner, const Nest& nest);

  const std::vector<Stream>& streams() const { return streams_; }
  /// Large enough beside the largest to decide the speed.
  bool is_heavy(const Stream& stream) const { return 8 * stream.bytes >= largest_; }
  /// The bytes of the largest stream that follows any of `axes`.
  double largest_along(std::span<const Term> axes) const;
  /// The bytes of the streams in which neighbours along `axis` are neighbours, or nearly, in memory.
  double bytes_along(Term axis, bool loads_only = false) const;
  /// Lanes that make a full vector of the widest heavy stream.
  int natural_lanes() const;
  /// Bytes that one point of the nest loads from heavy streams.
  int bytes_per_point() const;
  /// The fraction of its loads that a thread saves by taking `copies` neighbours along `axis`.
  double saving_along(Term axis, int copies) const;
  /// The fraction of the arithmetic, and how many instructions, that all points along `axis` have in common.
  std::pair<double, double> shared_work_along(Term axis) const;
  /// How many streams would need a separate offset for each lane if vectors ran on from one row of `axes` into the
  /// next.
  int gathers_if_flattened(std::span<const Term> axes, int lanes) const;

 private:
  Planner& planner_;
  std::vector<Term> roots_;
  std::vector<Stream> streams_;
  double largest_ = 0;
};

}  // namespace lanecast::schedule
