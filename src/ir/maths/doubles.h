#pragma once

// The basic operations of `f64` that a GPU has no one instruction for. They need a fused multiply-add, and round to
// nearest, but for a subnormal quotient, which is rounded twice.

#include "ir/build.h"
#include "support/target.h"

namespace lanecast::ir::maths {

Expr widen_by_bits(Expr single, const Target& target);
Expr divide_by_newton(Expr x, Expr y, const Target& target);
Expr sqrt_by_newton(Expr x, const Target& target);

}  // namespace lanecast::ir::maths
