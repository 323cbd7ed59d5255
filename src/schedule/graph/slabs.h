#pragma once

// A table too large to keep is made and used a slab at a time, by a loop over launches.

#include <vector>

#include "schedule/graph/group.h"
#include "schedule/graph/machine.h"

namespace lanecast::schedule {

/// The stage is a temporary that outgrows the program's arguments, and is or may be past the machine's budget.
bool needs_slabs(Graph& graph, const Machine& machine, StageId id);

/// Puts each group that reads such tables in a loop over slabs of its own points, with the groups that make what it
/// reads. Groups that walk a table the same way share a loop; for another way it is made again.
/// A table of which every slab needs the whole stays whole.
void cut_into_slabs(Graph& graph, const Machine& machine, std::vector<Group>& groups);

}  // namespace lanecast::schedule
