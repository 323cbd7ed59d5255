#pragma once

#include <functional>

#include "schedule/emit/lowering.h"

namespace lanecast::schedule {

class Team;

struct TeamLoop : RowLoop {
  Team* team = nullptr;  ///< Null for a thread on its own.

  int team_size() const;
};

struct Step {
  Term position = nullptr;  ///< In range even if the step is not valid. It follows the lane axis if there are lanes.
  Term valid = nullptr;
};

/// The steps of one round, and the round's number if it is one of a loop's.
using RoundVisitor = std::function<void(std::span<const Step> steps, ir::Expr round)>;

/// Visits each of `length` positions once across the team. The loop's lanes must divide the length. If `converged`,
/// every member makes the same rounds, so they may hold barriers.
void sweep(Lowering& lowering, const TeamLoop& loop, Term length, const std::string& name, bool converged,
           const RoundVisitor& visit);

/// Calls `walk(loop, first, length)` for the positions that make whole vectors, and again without lanes for any others.
void sweep_with_tail(Terms& terms, const TeamLoop& loop, Term length,
                     const std::function<void(const TeamLoop&, Term, Term)>& walk);

}  // namespace lanecast::schedule
