#pragma once

#include <optional>
#include <set>
#include <vector>

#include "schedule/graph/graph.h"

namespace lanecast::schedule {

/// What grouping needs to know of a stage and of all that it is computed from.
struct Profile {
  double points = 0;
  int readers = 0;  ///< As `count_readers` has it.
  /// Of the largest tensor behind it that is worth storing.
  double source_points = 0;
  /// Instructions for one element, or one step of a reduction, those of the maps behind it included.
  double cost = 0;
  /// It is a product or a scan, and so decides how its group runs.
  bool is_tiled = false;
  /// For a reduction: its largest read runs along a reduced axis in memory.
  bool reduces_along_rows = false;
  /// The reduction or scan that this stage is, or that it alone finishes element by element. A tiled one comes first.
  std::optional<StageId> finishes = {};

  /// The products of whose cells it is a map, itself too if it is one.
  std::vector<StageId> tables = {};
  /// The latest product whose cells it reduces, itself or through maps of such reductions.
  std::optional<StageId> statistic_of = {};
  /// For a product: the maps of its cells, and the passes that other stages make over those. Statistics along the same
  /// axes share one, which has a bit for each such axis; any other stage has its own, which is its number negated.
  std::vector<StageId> cell_maps = {};
  std::set<int> passes = {};

  /// It is far larger than what it is made from, as a table of all pairs is.
  bool is_expansive() const { return points > 4 * source_points; }
};

std::vector<Profile> profile_stages(Graph& graph, const Target& target);
/// For each stage, how many stages that are needed read it.
std::vector<int> count_readers(const Graph& graph);

/// The subscripts are distinct members of `axes`, with the extents of `shape`, or 0 where that extent is 1.
bool is_one_to_one(std::span<const Term> subscripts, std::span<const Term> shape, std::span<const Term> axes);

}  // namespace lanecast::schedule
