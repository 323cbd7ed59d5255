#include "schedule/graph/group.h"

#include <algorithm>

namespace lanecast::schedule {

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
