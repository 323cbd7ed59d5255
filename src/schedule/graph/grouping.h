#pragma once

#include <functional>
#include <set>
#include <vector>

#include "schedule/graph/group.h"
#include "schedule/graph/machine.h"
#include "schedule/graph/stream.h"

namespace lanecast::schedule {

struct GroupingRules {
  /// Whether tiles take a stream, and sooner than they would its stored table. It saves `share`, from 0 to 1, of the
  /// making of that table; the rest is needed by others.
  std::function<bool(const Stream& stream, double share)> stream_pays;
  // What an earlier try has shown.
  std::set<StageId> never_streamed = {};
  std::set<StageId> never_stored = {};
};

/// Decides which stages are stored and which are computed where they are read. The floor is to store every reduction
/// and compute it once; anything else must be estimated to be faster. The groups come in running order.
std::vector<Group> group_stages(Graph& graph, const Machine& machine, const GroupingRules& rules);

}  // namespace lanecast::schedule
