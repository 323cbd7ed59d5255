#pragma once

// The maths library, written in IR: for f32 and f64 with any lanes, and with C's special values.
//
// It assumes only the basic operations of a driver, and has no loops. No NaN is made by arithmetic that algebra would
// cancel. It branches only to keep the work for extreme arguments away from ordinary ones.

#include <functional>
#include <vector>

#include "ir/build.h"
#include "support/target.h"

namespace lanecast::ir::maths {

/// Gives `usual`, but `rare` in the lanes where `is_rare` holds. Those are evaluated only if there is such a lane.
using RareBranch = std::function<std::vector<Expr>(Expr is_rare, std::vector<Expr> rare, std::vector<Expr> usual)>;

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

Expr sin(Expr x, const Target& target, const RareBranch& branch);
Expr cos(Expr x, const Target& target, const RareBranch& branch);
Expr tan(Expr x, const Target& target, const RareBranch& branch);
Expr asin(Expr x, const Target& target);
Expr acos(Expr x, const Target& target);
Expr atan(Expr x, const Target& target);
Expr atan2(Expr y, Expr x, const Target& target);

/// Python's `//` and `%`, step for step in the operands' type.
Expr floor_divide(Expr a, Expr b, const Target& target, const RareBranch& branch);
Expr modulo(Expr a, Expr b, const Target& target, const RareBranch& branch);

}  // namespace lanecast::ir::maths
