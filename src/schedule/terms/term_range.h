#pragma once

#include "schedule/terms/term.h"

namespace lanecast::schedule {

/// Sets a new term's `low` and `high` from its operands'.
void set_range(TermNode& node);

WideInt floor_quotient(WideInt a, WideInt b);

}  // namespace lanecast::schedule
