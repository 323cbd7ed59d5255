#pragma once

#include "schedule/group.h"
#include "schedule/planner.h"

namespace lanecast::schedule {

/// Schedules a `Pattern::Scatter` group: the launch that gives its target a first value, then the scatter.
void schedule_scatter(Planner& planner, const Group& group);

}  // namespace lanecast::schedule
