#pragma once

#include "schedule/sweep.h"

namespace lanecast::schedule {

/// Evaluates and binds every reduction in `roots` that is ready. Those of one extent share a loop.
void run_reductions(Lowering& lowering, std::span<const Term> roots, const Gait& gait = {});

/// The reductions for which `is_candidate` holds, in waves: none depends on another of its own wave or a later one.
std::vector<std::vector<Term>> reduction_waves(std::span<const Term> roots,
                                               const std::function<bool(Term)>& is_candidate);

}  // namespace lanecast::schedule
