#pragma once

#include "schedule/emit/nest/sweep.h"

namespace lanecast::schedule {

/// Evaluates and binds every reduction in `roots` that is ready. Those of one extent share a loop.
void run_reductions(Lowering& lowering, std::span<const Term> roots, const TeamLoop& loop = {});

}  // namespace lanecast::schedule
