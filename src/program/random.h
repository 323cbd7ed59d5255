#pragma once

#include "program/formula.h"

namespace lanecast::frontend {

/// The language's `random`, of a `u64` seed and an `i64` place.
Formula random_number(Formula seed, Formula place);

}  // namespace lanecast::frontend
