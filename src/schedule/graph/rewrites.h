#pragma once

// Rewrites of the graph before it is grouped. Each keeps every stage's value.

#include "schedule/graph/graph.h"
#include "schedule/graph/machine.h"

namespace lanecast::schedule {

/// Brings the spellings of a reduction to one form, in which a product shows as one: steps are joined, named factors
/// are written out, merged axes come apart, and masks and gathers move out of the way.
void normalise_reductions(Graph& graph, const Machine& machine);

/// A variance needs its row's mean, and a softmax's total its row's maximum. Where a row cannot be held in registers,
/// this has both found from parts that can, so that memory is read once instead of twice.
void merge_passes(Graph& graph, const Machine& machine);

}  // namespace lanecast::schedule
