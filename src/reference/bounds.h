#pragma once

// How far a right device may stray from the reference: the language's freedoms, as radii round each value.

#include "reference/column.h"

namespace lanecast::frontend {

/// The distance from 1 to the next value of a float type.
double epsilon_of(ScalarType type);
double largest_of(ScalarType type);

/// 0 for equal values and for two NaNs; unbounded between a number and a NaN.
double distance(ScalarType type, Cell a, Cell b);

/// Gives `result` its radii, from those of the operands and the operation's own error.
void bound_operation(const Operation& operation, const Column& a, const Column& b, Column& result);

/// A cast to `f16` or `bf16` inside a program may be applied to a rescaled value, as a streaming softmax does.
/// That rounds elsewhere, so an inexact operand gains a whole rounding error.
void allow_rescaled_rounding(ScalarType type, const Column& operand, Column& result);

/// An equality of terms with their own `max` or `min` surely holds of a clear winner, however inexact that is.
void settle_winners(const Column& terms, const Column& extremes, Column& result);

/// Subnormal `f32` values may be flushed.
void allow_flushing(ScalarType type, Column& column);

/// The sign of a zero may be lost, which matters to a divisor and the like. `computed` zeros may also gain one.
SharedColumn with_unsigned_zeros(const SharedColumn& column, bool computed);

/// `chosen`, where a device may have taken `other`.
Element either(ScalarType type, const Element& chosen, const Element& other);

}  // namespace lanecast::frontend
