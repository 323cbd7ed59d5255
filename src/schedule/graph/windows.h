#pragma once

// Rewrites of a reduction over a window that is too large to unroll. Each adds a stage ahead of the reduction's own,
// and gives that stage's new value, or null where it does not apply.

#include "schedule/graph/graph.h"

namespace lanecast::schedule {

/// A window without weights, as of a box blur or a dilation, is reduced one axis at a time: neighbouring points then
/// share their rows' results.
Term with_rows_apart(Graph& graph, StageId id, Term reduce);

/// Rows that are clamped, mirrored or wrapped are first stored with their edges, so that the taps are plain shifts,
/// which load as vectors.
Term with_padded_rows(Graph& graph, StageId id, Term reduce);

}  // namespace lanecast::schedule
