// Two products that share an operand, or two streams that share their scores, as one launch.

#pragma once

#include "schedule/choose/chooser.h"

namespace lanecast::schedule {

/// Joins neighbouring groups where matrix units take both at once, and that is estimated to be faster.
void join_twins(Graph& graph, const Machine& machine, std::vector<Group>& groups);

}  // namespace lanecast::schedule
