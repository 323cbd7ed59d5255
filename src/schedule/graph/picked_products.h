#pragma once

// A subscript from data that stays the same along a sum can hide a product, as the expert that a token picks does.

#include "schedule/graph/graph.h"
#include "schedule/graph/machine.h"

namespace lanecast::schedule {

/// Adds that product ahead of the sum's own stage, and gives the read of it. Null if there is none, or if it does not
/// pay.
Term with_picked_product(Graph& graph, const Machine& machine, StageId id, Term reduce);

}  // namespace lanecast::schedule
