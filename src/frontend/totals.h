#pragma once

#include "program/program.h"

namespace lanecast::frontend {

/// Computes in `i64` each 32-bit total that may wrap and goes on to a wider type, with the arithmetic and the
/// temporaries between the two. A cast to the type that a value already has is where the user asked for that type:
/// widening stops there, and the cast is dropped. Leaves nodes for `prune`.
void widen_totals(Program& program);

}  // namespace lanecast::frontend
