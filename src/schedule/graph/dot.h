#pragma once

#include "schedule/graph/product.h"

namespace lanecast::schedule {

/// Makes a sum of products the dot product of two operands, with what stays the same along the depth behind it.
/// Floats are left as they were written unless that gains speed and their magnitudes allow it.
Term as_dot(Graph& graph, const Target& target, Term body, Product& product);

}  // namespace lanecast::schedule
