#pragma once

// Rough figures for cost models. They steer choices, and never decide what is correct.

#include <span>

#include "schedule/term.h"

namespace lanecast::schedule {

/// A value for a dynamic size that makes the program's tensors large enough for speed to matter.
double guess_size(const frontend::Program& program, int position);
/// The value of an extent, with a guess in place of each dynamic size.
double typical(Term extent);
double typical_product(std::span<const Term> extents);
/// How many points the axes span.
double typical_points(std::span<const Term> axes);

/// Instructions for this one term, its operands apart.
double own_cost(Term term);
/// Instructions to evaluate the terms once, with each reduction's body counted once.
double cost_of(std::span<const Term> roots);

/// The arithmetic that `roots` need at every point of `axes`, as a term of sizes.
Term operation_count(Terms& terms, std::span<const Term> axes, std::span<const Term> roots);

/// Whether a `Reduce` can be unrolled, has at most `most_steps` steps, and would stay of a modest size.
bool suits_unrolling(Term reduce, double most_steps);

/// Whether a `Reduce` of `Read`s is a contraction: two of its reads each stay the same along a long axis that
/// the other follows.
bool is_contraction(Term reduce);

}  // namespace lanecast::schedule
