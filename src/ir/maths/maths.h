#pragma once

// The maths library, written in IR: branch-free, for f32 and f64 with any lanes, and with C's special values.
//
// It assumes only the basic operations of a driver. Drivers may fuse or regroup float arithmetic, so a step that must
// round in a certain way goes through the bits, and no NaN is made by arithmetic that algebra would cancel.

#include "ir/build.h"
#include "support/target.h"

namespace lanecast::ir::maths {

Expr exp(Expr x, const Target& target);
Expr exp2(Expr x, const Target& target);
Expr expm1(Expr x, const Target& target);
Expr tanh(Expr x, const Target& target);
Expr sigmoid(Expr x, const Target& target);
Expr erf(Expr x, const Target& target);

Expr divide(Expr x, Expr y, const Target& target);
Expr sqrt(Expr x, const Target& target);
Expr rsqrt(Expr x, const Target& target);
Expr log(Expr x, const Target& target);
Expr log2(Expr x, const Target& target);
Expr log1p(Expr x, const Target& target);
Expr pow(Expr x, Expr y, const Target& target);

Expr sin(Expr x, const Target& target);
Expr cos(Expr x, const Target& target);
Expr tan(Expr x, const Target& target);
Expr asin(Expr x, const Target& target);
Expr acos(Expr x, const Target& target);
Expr atan(Expr x, const Target& target);
Expr atan2(Expr y, Expr x, const Target& target);

}  // namespace lanecast::ir::maths
