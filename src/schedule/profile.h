#pragma once

#include <optional>
#include <vector>

#include "schedule/graph.h"

namespace lanecast::schedule {

/// What fusion needs to know of a stage and of all that it is computed from.
struct Profile {
  double points = 0;
  /// Of the largest tensor behind it that is worth storing.
  double source_points = 0;
  /// Instructions for one element, those of the maps behind it included.
  double cost = 0;
  int readers = 0;
  bool is_contraction = false;
  /// For a reduction: its largest read runs along a reduced axis in memory.
  bool reduces_along_rows = false;
  /// The contraction or scan that this stage is, or that it alone finishes element by element.
  std::optional<StageId> finishes_tiled = {};
  /// It is, or alone finishes, another reduction.
  bool finishes_reduction = false;

  /// It is far larger than what it is made from, as a table of all pairs is.
  bool is_expansive() const { return points > 4 * source_points; }
};

std::vector<Profile> profile_stages(Graph& graph);

/// The subscripts are distinct members of `axes`, with the extents of `shape`, or 0 where that extent is 1.
bool is_one_to_one(std::span<const Term> subscripts, std::span<const Term> shape, std::span<const Term> axes);

}  // namespace lanecast::schedule
