#pragma once

// How far a device has got.
//
// Asking a driver to mark every call would slow the short ones, so a mark goes only before long work. A wait for
// one call then takes in, at most, a short stretch of those after it.

#include <cstddef>
#include <deque>

#include "runtime/backend.h"
#include "runtime/execute/outcomes.h"

namespace lanecast::runtime {

/// Settles the outcomes of calls as it learns that they have ended. Whatever asks the queue may throw `DriverError`.
class Timeline {
 public:
  Timeline(Queue& queue, Outcomes& outcomes, DeviceType type);

  /// Work that is estimated to take this many seconds is long.
  double long_seconds() const { return long_seconds_; }
  Tick now() const { return now_; }
  bool is_busy() const { return passed_ < now_; }
  bool has_passed(Tick tick) const { return tick <= passed_; }
  /// Whether long work that came after this tick may still be running.
  bool has_long_work_after(Tick tick) const { return last_long_work_ > tick && last_long_work_ > passed_; }

  /// Comes before work is queued, and before its outcome is added. Gives its tick.
  Tick advance(double seconds = 0);
  /// Submits the work so far, so that it can be waited for alone.
  void add_checkpoint();

  /// Catches up with the device, with no wait.
  void poll();
  /// Waits for this tick, or gives false if that takes `finish`.
  bool reach(Tick tick);
  void finish();

 private:
  struct Checkpoint {
    Tick tick = 0;
    Mark mark = 0;
    std::size_t outcomes = 0;
  };

  void fetch_new_faults();
  void pass_first_checkpoint();

  Queue& queue_;
  Outcomes& outcomes_;
  double long_seconds_;
  Tick now_ = 0;
  Tick passed_ = 0;
  Tick last_long_work_ = 0;
  double unmarked_seconds_ = 0;
  int fetched_faults_ = 0;
  std::deque<Checkpoint> checkpoints_;
};

}  // namespace lanecast::runtime
