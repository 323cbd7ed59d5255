#pragma once

#include "schedule/group.h"
#include "schedule/planner.h"

namespace lanecast::schedule {

/// Asked about each stage that will be stored, last first, before anything is fused into it. If the stage is a
/// reduction over a contraction that a tiled schedule can stream, as attention is, gives its value with those
/// stages expanded; otherwise null. Cheap maps that it still reads may be expanded later.
Term claim_streamed(Planner& planner, StageId stage);

/// Schedules a `Pattern::Contraction` or `Pattern::Streamed` group. Returns false, having added no launch, to
/// leave it to `schedule_nest`.
bool schedule_contraction(Planner& planner, const Group& group);

}  // namespace lanecast::schedule
