#pragma once

#include <functional>

#include "schedule/lowering.h"

namespace lanecast::schedule {

class Team;

/// How a team walks along a row.
struct Gait {
  Team* team = nullptr;  ///< Null for a thread on its own.
  int lanes = 1;
  int unroll = 1;  ///< Steps in each round of the loop.
  /// Rows of up to this many steps are walked without a loop, so that what they load can stay in registers.
  int straight_steps = 4;
  /// If not 0, a row of dynamic length has from 1 to this many elements.
  std::int64_t longest = 0;

  int team_size() const;
};

struct Step {
  Term position = nullptr;  ///< In range even if the step is not valid. It follows the lane axis if there are lanes.
  Term valid = nullptr;
};

/// The steps of one round, and the round's number if it is one of a loop's.
using RoundVisitor = std::function<void(std::span<const Step> steps, ir::Expr round)>;

/// Visits each of `length` positions once across the team. The gait's lanes must divide the length. If `converged`,
/// every member makes the same rounds, so they may hold barriers.
void sweep(Lowering& lowering, const Gait& gait, Term length, const std::string& name, bool converged,
           const RoundVisitor& visit);

/// Calls `walk(gait, first, length)` for the positions that make whole vectors, and again without lanes for any others.
void sweep_with_tail(Terms& terms, const Gait& gait, Term length,
                     const std::function<void(const Gait&, Term, Term)>& walk);

}  // namespace lanecast::schedule
