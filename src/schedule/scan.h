#pragma once

#include "schedule/nest.h"

namespace lanecast::schedule {

/// Schedules a nest whose stores hold one `Scan`, along one of its axes.
void schedule_scan(Planner& planner, const Nest& nest);

}  // namespace lanecast::schedule
