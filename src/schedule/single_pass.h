#pragma once

#include "schedule/planner.h"

namespace lanecast::schedule {

/// A variance needs its row's mean, and a softmax's total its row's maximum. Where a row is too long to be held in
/// registers, this has both found from segments that are not, so that memory is read once instead of twice.
void merge_passes(Planner& planner);

}  // namespace lanecast::schedule
