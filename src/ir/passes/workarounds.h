#pragma once

// The passes that spell around what a driver gets wrong, in the order in which they run. docs/drivers.md has the
// faults.

#include "ir/module.h"
#include "support/target.h"

namespace lanecast::ir {

/// Adds a `Check` that fails if the driver has cut a loop short, to each kernel that might loop so long.
void guard_loop_limit(Module& module, const Target& target);

/// Works in words where a 64-bit product or shift might multiply a sign-extended value by 2^31.
void split_long_products(Module& module, const Target& target);

/// Converts a 64-bit integer to a float by way of its words.
void round_long_integers(Module& module, const Target& target);

/// Converts a word to `f32` as the sum of two exact parts.
void round_words(Module& module, const Target& target);

/// Keeps infinities and NaN away from the driver's magnitudes, roots and roundings.
void guard_functions(Module& module, const Target& target);

/// Tests for NaN beside each comparison of floats in which a GPU's driver might overlook one.
void guard_comparisons(Module& module, const Target& target);

/// Takes signed magnitudes, and the extremes and shifts of negated or subtracted words, in the type of the other
/// signedness where a driver would spoil them.
void hide_negations(Module& module, const Target& target);

/// Computes one lane at a time on 64-bit integers, and on masks whose lanes are read.
void split_lanes(Module& module, const Target& target);

/// Hides each operand of a float product or quotient that the driver might find to be the constant 0.
void hide_zero_factors(Module& module, const Target& target);

/// Hides the constant term of an index where that may be near 2^31.
void hide_distant_indices(Module& module, const Target& target);

}  // namespace lanecast::ir
