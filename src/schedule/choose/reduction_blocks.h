#pragma once

#include "schedule/choose/nest.h"

namespace lanecast::schedule {

/// Has each step of the nest's reductions take a block of terms, where their loads then merge:
/// - of packed elements, such as 4-bit weights, since each one's place in its word becomes a constant;
/// - of a long window's taps, since neighbouring points then share the elements that slide past them.
void unroll_blocks(Chooser& chooser, Nest& nest);

}  // namespace lanecast::schedule
