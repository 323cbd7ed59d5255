#pragma once

// Cuts a long launch into submissions, between workgroups, since a system resets a GPU whose submission runs too long.

#include <cstdint>

#include "runtime/backend.h"

namespace lanecast::runtime {

/// On the high side for a CPU or a discrete GPU.
double estimate_seconds(std::int64_t operations, std::int64_t bytes, double threads, const Target& target);

/// Whether a launch with this estimate is short enough to need no cutting.
bool is_short_launch(double seconds, const Program& program, const DeviceRecord& device);

class Slices {
 public:
  /// `whole` has the launch's grid and its estimate.
  Slices(const Dispatch& whole, const DeviceRecord& device);

  /// Gives `dispatch` the next slice, or is false after the last.
  bool next(Dispatch& dispatch);
  /// Whether the present slice is only a part of the launch.
  bool is_part() const { return count_ < total_; }

  /// Whether the device's time for the present slice is wanted, to cut the rest by it.
  bool wants_time() const { return may_measure_ && is_part() && program_.slowness == 0; }
  void took(double seconds);

 private:
  const DeviceRecord& device_;
  Program& program_;
  Grid grid_;
  Grid next_ = {};
  double total_;
  double group_seconds_;
  double fewest_groups_;
  bool may_measure_;
  double count_ = 0;
};

}  // namespace lanecast::runtime
