#pragma once

// The passes that spell, in what the APIs have, whatever they lack. They run in this order.

#include "ir/module.h"
#include "support/target.h"

namespace lanecast::ir {

/// Turns each per-lane `If` into predicates on its accesses and checks, and selects on its assignments.
void predicate_lanes(Module& module, const Target& target);

/// Packs and unpacks matrices through shared memory, unless the target's layout of their cells is known. Then it
/// only rounds the cells that the target would not.
void lower_matrix_cells(Module& module, const Target& target);

/// Leaves shuffles of one 32-bit value within a subgroup; wider teams exchange through shared memory.
void lower_shuffles(Module& module, const Target& target);

/// Expands the maths functions from the library in ir/maths, computing in `f32` for `f16` and `bf16`. So too
/// `FloorDiv` and `Mod` of floats. Only `Sqrt` is left, and in OpenCL C what `define_routines` is to serve.
/// It may make any other operation, so `lower_arithmetic` follows
/// it.
void lower_maths(Module& module, const Target& target);

/// Spells with legal operations those that the APIs lack or leave partly undefined: integer division, the shifts,
/// `Sign`, `IsFinite`, `Min` and `Max` of floats, casts from floats to integers, and bit counts not of 32 bits.
/// It also spells out the rounding of `f64`, to whole numbers and to 16 bits. Each fix-up is left out where the facts
/// allow.
void lower_arithmetic(Module& module, const Target& target);

/// Where the target can, computes two at a time the small integers, and their products with 16-bit scales, that are
/// rounded to 16 bits. It needs those types still there.
void pair_halves(Module& module, const Target& target);

/// On a GPU, converts a word's narrow fields to floats without moving them. It needs narrow vectors held as words.
void convert_fields(Module& module, const Target& target);

/// Gives every access a scalar index and a scalar predicate: one access where the lanes are consecutive and share
/// a predicate, else one for each lane.
void vectorise_accesses(Module& module, const Target& target);

/// The half of `cast_to` that is the same on every target: makes every condition `bool`, gives the two sides of
/// each comparison one type, and spells casts from and to `bool` as selects and comparisons.
void match_types(Module& module, const Target& target);

/// Turns each `Check` into writes to a `FaultRecord`, which it adds to the kernel and to its launches.
void lower_checks(Module& module, const Target& target);

/// Spells each `Ramp` as a sum. Later passes must not fold, as folding would undo it.
void expand_ramps(Module& module, const Target& target);

/// Gives every vector condition the type that it will really have on the target, and converts exactly where two
/// types meet. Later passes must not fold, as folding would undo it.
void cast_to(Module& module, const Target& target);

/// Binds each shared or deep expression, and each load, to a variable just before the statement that first uses it.
/// Everything later in that scope reuses the variable, so a pure load is performed once.
void name_values(Module& module, const Target& target);

/// Gives the module a routine, in the legal form, for each maths function and type that its kernels still use.
void define_routines(Module& module, const Target& target);

}  // namespace lanecast::ir
