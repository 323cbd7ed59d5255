#pragma once

#include <vector>

#include "schedule/emit/accumulator.h"
#include "schedule/emit/nest/sweep.h"

namespace lanecast::schedule {

/// The scans along a row that a team is walking, whether it stores them or reduces them.
class RunningScans {
 public:
  RunningScans(Lowering& lowering, const TeamLoop& loop, Term length)
      : lowering_(lowering), loop_(loop), length_(length) {}

  /// Before the loop: takes on the scans in `root` that run along `axis`.
  void follow(Term root, Term axis);
  bool empty() const { return scans_.empty(); }
  bool has_barriers() const { return !empty() && loop_.team_size() > 1; }
  /// Binds each scan's value at each of a round's steps.
  void advance(std::span<const Step> steps, ir::Expr round);
  /// The last scan's value so far.
  ir::Expr total() const { return scans_.back().second.result().value; }

 private:
  /// Scans a run of values that follow one another in each member.
  void scan_run(Reduction kind, Accumulator& carry, std::span<ir::Expr> run);

  Lowering& lowering_;
  const TeamLoop& loop_;
  Term length_;
  Term position_ = nullptr;                          ///< The axis of all of `scans_`.
  std::vector<std::pair<Term, Accumulator>> scans_;  ///< With the total so far. Each comes after those that it holds.
};

}  // namespace lanecast::schedule
