#pragma once

#include <vector>

#include "program/rewriter.h"

namespace lanecast::frontend {

/// A recurrence as a map of its own earlier elements. Each formula is of the recurrence's indices.
struct UnrolledRecurrence {
  std::vector<TensorId> earlier;  ///< The recurrence, shifted by each distance at which it reads itself.
  Formula value;                  ///< It reads those, and needs to hand them no gradient.
  Formula gradient;               ///< What comes to each element from outside and from those that read it.
};

/// That gradient is a linear recurrence which runs the other way.
UnrolledRecurrence unroll_recurrence(Rewriter& rewriter, TensorId id, Formula from_outside);

}  // namespace lanecast::frontend
