#include "schedule/contraction/contraction.h"

namespace lanecast::schedule {

Term claim_streamed(Planner&, StageId) { return nullptr; }

bool schedule_contraction(Planner&, const Group&) { return false; }

}  // namespace lanecast::schedule
