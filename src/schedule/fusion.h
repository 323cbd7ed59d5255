#pragma once

#include <vector>

#include "schedule/group.h"
#include "schedule/planner.h"

namespace lanecast::schedule {

/// Decides which stages are stored and which are computed where they are read. The groups come in running order.
std::vector<Group> fuse(Planner& planner);

}  // namespace lanecast::schedule
