#pragma once

// Rewrites of a sum that bring out a product, or fit it to matrix units. Each adds stages ahead of the sum's own, and
// gives that stage's new value, or null where it does not apply.

#include "schedule/graph/graph.h"
#include "support/target.h"

namespace lanecast::schedule {

/// A mask around a whole product moves to the operand whose axes it follows, or is an operand itself.
Term with_mask_on_operand(Graph& graph, StageId id, Term sum);

/// Takes zero points out of integer operands that then fit the matrix units' `i8`, as a `u8` does.
Term without_offsets(Graph& graph, const Target& target, StageId id, Term sum);

/// Groups three or more factors as two operands and a scale behind the sum, in a way that may overflow but never
/// underflows.
Term with_two_operands(Graph& graph, const Target& target, StageId id, Term sum);

/// Lets matrix units take quantised weights beside `f16` in two parts of that type, which may overflow.
Term with_half_parts(Graph& graph, const Target& target, StageId id, Term sum);

/// sum[i, j](x[n, i] * a[i, j] * z[n, j]) is sum[j](sum[i](x[n, i] * a[i, j]) * z[n, j]).
Term with_inner_product(Graph& graph, StageId id, Term sum);

}  // namespace lanecast::schedule
