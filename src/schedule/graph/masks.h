#pragma once

// Tiles and stored tables take whole axes. So an extent that follows an outer index, as in a triangle, or that comes
// from data, as a padded sequence's does, becomes a mask wherever that lets them be used.

#include <optional>

#include "schedule/graph/graph.h"

namespace lanecast::schedule {

struct WholeAxis {
  Term extent = nullptr;
  /// If set, the reduction's own extent can be larger, and this `Checked` term then fails.
  Term check = nullptr;
};

/// Nothing unless the reduction's extent varies, and a mask pays.
std::optional<WholeAxis> whole_axis_for(Graph& graph, Term reduce);
/// The reduction over all of `extent`, of which the first `count` terms matter.
Term with_mask(Terms& terms, Term reduce, Term extent, Term count);

/// The reductions in a term that lie in no other, and in no loop.
std::vector<Term> outermost_reductions(Term term);
/// Whether it reads the cells of a product that outgrows the arguments, perhaps through maps.
bool reads_product(Graph& graph, Term term);

}  // namespace lanecast::schedule
