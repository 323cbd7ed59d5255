#pragma once

// Guesses at sizes for cost models. They steer choices, and never decide what is correct.

#include <span>

#include "schedule/terms/term.h"

namespace lanecast::schedule {

constexpr double kTypicalVaryingExtent = 32;

/// A value for a dynamic size that makes the program's tensors large enough for speed to matter.
double guess_size(const frontend::Program& program, int position);
/// The value of an extent, with a guess in place of each dynamic size.
double typical(Term extent);
double typical_product(std::span<const Term> extents);
/// How many points the axes span.
double typical_points(std::span<const Term> axes);
/// How many terms a `Reduce` takes, at all its points together.
double typical_steps(Term reduce);

}  // namespace lanecast::schedule
