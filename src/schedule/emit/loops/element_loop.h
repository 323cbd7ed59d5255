#pragma once

#include "schedule/emit/lowering.h"

namespace lanecast::schedule {

/// Takes every `Loop` in `roots` that is ready, and binds its results. None follows a lane axis.
void run_element_loops(Lowering& lowering, std::span<const Term> roots);

/// Runs `body` for `count` steps from the `first`, with `step` bound. It gives a `bool` that ends the loop if it is
/// false, unless it never does.
void take_steps(Lowering& lowering, Term step, Term first, Term count, bool may_stop,
                const std::function<ir::Expr()>& body);

}  // namespace lanecast::schedule
