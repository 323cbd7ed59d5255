#pragma once

#include "schedule/graph/graph.h"
#include "schedule/graph/machine.h"

namespace lanecast::schedule {

/// Has an accumulating scatter reduce, in a stage ahead of it, the terms that are known to meet: along the axes that
/// its subscripts do not follow, or in blocks of a product's rows that choose the same matrix.
void reduce_before_scattering(Graph& graph, const Machine& machine, StageId id);

}  // namespace lanecast::schedule
