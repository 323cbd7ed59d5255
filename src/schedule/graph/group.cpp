#include "schedule/graph/group.h"

#include <algorithm>

namespace lanecast::schedule {

bool is_resident(const Graph& graph, const Group& group) {
  return group.step_loop >= 0 && graph.loops[group.step_loop].is_resident;
}

bool is_plain_nest(const Graph& graph, const Group& group) {
  const auto is_plain = [](const Write& write) { return !write.value->has_scan && !write.value->has_loop; };
  return group.pattern == Pattern::Nest && !group.loop && !group.is_start && !group.is_update &&
         group.tiled_maps.empty() && !is_resident(graph, group) && std::ranges::all_of(group.writes, is_plain);
}

bool overwrites(const Graph& graph, const Group& group, const Group& reader) {
  return std::ranges::any_of(reader.reads(), [&](Term read) {
    return std::ranges::any_of(group.writes, [&](const Write& write) {
      const Stage& stage = graph.stages[write.stage];
      const bool takes_turns = stage.role == Role::Next && stage.host == read->ref && graph.stages[read->ref].spare;
      return !takes_turns && graph.owner_of(write.stage) == graph.owner_of(read->ref);
    });
  });
}

}  // namespace lanecast::schedule
