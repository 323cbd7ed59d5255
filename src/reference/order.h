#pragma once

#include "reference/column.h"

namespace lanecast::frontend {

/// `Sort` or `ArgSort` of a whole line of that type.
Column sorted(Reduction reduction, ScalarType type, const Column& terms);

}  // namespace lanecast::frontend
