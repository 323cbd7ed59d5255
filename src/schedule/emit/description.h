#pragma once

#include <string>

#include "schedule/graph/group.h"

namespace lanecast::schedule {

/// The statements that a group computes, as `source` spells them, one to a line.
std::string describe_statements(const Graph& graph, const Group& group, const Source& source);

}  // namespace lanecast::schedule
