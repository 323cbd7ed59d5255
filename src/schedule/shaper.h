#pragma once

// The choices that the cost models for maps, reductions and scans share.

#include "schedule/nest_shape.h"

namespace lanecast::schedule {

int power_at_least(double value);
int power_at_most(double value);
std::vector<std::int64_t> powers(int least, int most);
/// Threads that keep the whole device busy.
double full_load(const Planner& planner);

class Shaper {
 protected:
  Shaper(Planner& planner, const Nest& nest, const Traffic& traffic, const std::string& role, std::vector<Term> axes);

  int choose(const std::string& knob, int preferred, std::vector<std::int64_t> values);
  /// Slots' worth of work under the choices so far.
  double items();
  /// One thread for each point.
  NestShape plain();

  int choose_lanes(int natural, std::int64_t alignment);
  /// A short axis is unrolled if its points share work, or are neighbours in memory but too few for a vector.
  void choose_unrolled();
  void choose_outer_lanes(int natural, bool may_cross_rows);
  /// A thread takes neighbours along the axis where they share the most loads, if there is `work` to spare.
  void choose_copies(double work, int most);
  /// For threads on their own. `points` is all of the nest's work.
  void choose_slots(double points);
  void choose_team(int wanted, int most, double points);

  Planner& planner_;
  Terms& terms_;
  const Nest& nest_;
  const Traffic& traffic_;
  bool on_cpu_;
  int usual_threads_;
  bool has_loops_ = false;
  bool is_large_ = false;        ///< One point is already so much code that more copies would not pay.
  std::vector<Term> loop_axes_;  ///< Those on which some loop's extent depends.
  int unrolled_ = 1;
  NestShape shape_;
  Tiling& tiling_ = shape_.tiling;
  Gait& gait_ = shape_.gait;

 private:
  bool divides_in_64_bits();

  std::string role_;
};

}  // namespace lanecast::schedule
