#pragma once

#include <vector>

#include "schedule/graph/group.h"
#include "schedule/graph/machine.h"

namespace lanecast::schedule {

/// Elements this near stay in registers, and others are loaded again.
constexpr std::int64_t kMostHeldElements = 8;
/// A team shares a row of at most so many states, as a part's map has their square of entries.
constexpr std::int64_t kMostMappedStates = 4;

/// Moves each recurrence that one map alone reads into that, so that it is never stored. The map may sum over a short
/// axis of it, as a state-space layer does.
void fuse_recurrences(Graph& graph, const Machine& machine, std::vector<Group>& groups);

}  // namespace lanecast::schedule
