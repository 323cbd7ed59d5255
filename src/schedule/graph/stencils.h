// Chains of stencils in one launch. A workgroup takes a tile of the last map, and first makes in shared memory what
// that reads of each earlier one: a tile with a halo.

#pragma once

#include "schedule/graph/group.h"
#include "schedule/graph/machine.h"

namespace lanecast::schedule {

/// What a tile holds of one axis of a map.
struct TileAxis {
  /// The place of the group's axis that it moves with. Without one, the tile holds the whole axis.
  std::optional<std::size_t> follows = {};
  std::int64_t low = 0;   ///< How far from the group's tile it starts.
  std::int64_t halo = 0;  ///< How much longer it is.
  /// The element that it holds at `step`, which is the start of the group's tile plus the place in its own. Whatever
  /// the program does at the edges happens here, so that reads of the tile are all plain shifts.
  Term element = nullptr;
  Term step = nullptr;

  bool is_plain(Terms& terms) const { return element == terms.add(step, low); }
};

struct MapTile {
  std::vector<TileAxis> axes = {};
  std::vector<std::int64_t> shape = {};
  /// For each `Read` in its formula of another tile, and each axis of that: the own axis that moves along it, or null,
  /// and the shift between their places.
  std::unordered_map<Term, std::vector<std::pair<Term, std::int64_t>>> reads = {};

  std::int64_t points() const;
};

/// A tile for each of the group's `tiled_maps`, and last the group's own. Null if they do not come apart so, or fit.
std::optional<std::vector<MapTile>> plan_stencil(Graph& graph, const Machine& machine, const Group& group);

/// Moves maps into the groups that read them, where making the halos again costs less than storing the maps.
void fuse_stencils(Graph& graph, const Machine& machine, std::vector<Group>& groups);

}  // namespace lanecast::schedule
