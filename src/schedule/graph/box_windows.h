#pragma once

#include "schedule/graph/graph.h"

namespace lanecast::schedule {

/// A window without weights, as of a box blur or a dilation, is reduced one axis at a time: neighbouring points then
/// share their rows' results. Adds a stage for those, and gives the stage's new value, or null.
Term with_rows_apart(Graph& graph, StageId id, Term reduce);

}  // namespace lanecast::schedule
