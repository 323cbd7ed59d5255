#pragma once

// The passes that rewrite expressions by their meaning alone.

#include "ir/module.h"
#include "support/target.h"

namespace lanecast::ir {

/// Folds every expression again, gives variables what is now known of their values (and 32 bits where they fit), and
/// removes whatever never runs or has no effect. It keeps every part of the legal form but its shape.
void simplify(Module& module, const Target& target);

/// Expands the maths functions from the library in ir/maths, computing in `f32` for `f16` and `bf16`. Only `Sqrt` is
/// left. It may make any other operation, so `lower_arithmetic` follows it.
void lower_maths(Module& module, const Target& target);

/// Spells with legal operations those that the APIs lack or leave partly undefined: `FloorDiv`, `Mod`, the shifts,
/// `Sign`, `IsFinite`, `Min` and `Max` of floats, casts from floats to integers, and bit counts not of 32 bits.
/// It also spells out the rounding of `f64`. Each fix-up is left out where the facts allow.
void lower_arithmetic(Module& module, const Target& target);

}  // namespace lanecast::ir
