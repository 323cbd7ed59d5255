#pragma once

#include "ir/maths/reals.h"

namespace lanecast::ir::maths {

/// An angle as quarters pi / 2 + rest, but for whole turns.
struct QuarterTurns {
  Expr quarters;  ///< `i32`.
  Expr rest;
};

/// From this power of two on, subtracting a multiple of pi / 2 in floats loses too much.
inline int far_angle_exponent(const Reals& reals) { return reals.is_double() ? 31 : 20; }

/// For any angle at least that large. The rest of an infinite one is NaN.
QuarterTurns reduce_far_angle(const Reals& reals, Expr x);

}  // namespace lanecast::ir::maths
