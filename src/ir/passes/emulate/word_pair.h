#pragma once

// 64-bit integer arithmetic on pairs of `u32` values, lane by lane.

#include "ir/build.h"

namespace lanecast::ir::word_pair {

struct Pair {
  Expr low;
  Expr high;
};

/// From an integer of at most 32 bits.
Pair extend(Expr value);
/// From a 64-bit integer, by a shift: after a bitcast, NVIDIA's OpenCL may drop a sign extension of the low word.
Pair split(Expr value);
/// To a `u64`.
Expr join(Pair a);
Pair choose(Expr condition, Pair if_true, Pair if_false);
Expr is_negative(Pair a);
Expr equal(Pair a, Pair b);
Expr less(Pair a, Pair b, bool is_signed);

Pair add(Pair a, Pair b);
Pair subtract(Pair a, Pair b);
Pair negate(Pair a);
Pair multiply(Pair a, Pair b);
/// What overflows from the product of two unsigned values, given their `halves` in the same type.
Expr product_high(Expr a, Expr b, Pair (*halves)(Expr));
/// The count is a `u32` below 64.
Pair shift_left(Pair a, Expr count);
Pair shift_right(Pair a, Expr count, bool is_signed);

/// Rounds once, to nearest even.
Expr to_float(Pair a, bool is_signed, ScalarType type);
/// Toward zero, for a value in range.
Pair from_float(Expr value);

}  // namespace lanecast::ir::word_pair
