#pragma once

// The passes that make up for what a device lacks, in the order in which they run. They take legal operations,
// `Ramp` and checks on any types, with scalar indices and predicates. They may add shifts, `FloorDiv` and `Mod`.

#include "ir/module.h"
#include "support/target.h"

namespace lanecast::ir {

/// Refuses a kernel that needs `f64`, matrix units, a larger workgroup or more shared memory than the target has.
void check_target_limits(Module& module, const Target& target);

/// Gives every kernel constant the type in which it is passed: 32 or 64 bits, the latter as `u32x2` without `int64`.
void lower_constants(Module& module, const Target& target);

/// Holds `f16` and `bf16` as their `u16` bits, and computes on them in `f32`. Moving them converts nothing.
void lower_small_floats(Module& module, const Target& target);

/// Turns buffers of `bool` into buffers of `u8`.
void lower_bool_storage(Module& module, const Target& target);

/// Adds floats by compare-exchange, and updates 64-bit integers a word at a time. Refuses what that cannot do.
void lower_atomics(Module& module, const Target& target);

/// Turns a buffer into one of words where the target cannot address its elements, or moves words faster.
void lower_storage(Module& module, const Target& target);

/// Gives a kernel with too many buffers some of them in one scratch buffer, which further launches fill and empty.
/// It follows `lower_checks`, which adds a buffer.
void pack_buffers(Module& module, const Target& target);

/// Keeps in words the 8- and 16-bit vectors that are only moved, and reaches their lanes by shifts.
void pack_narrow_vectors(Module& module, const Target& target);

/// Computes in 32 bits on the 8- and 16-bit integers that the target lacks, or has only for loads and stores.
void widen_narrow_integers(Module& module, const Target& target);

/// Spells out the division of 64-bit integers where the target lacks them. Against `WideRoutines`,
/// it also spells out their conversions, and the quotients, roots and widening of `f64`.
void expand_routines(Module& module, const Target& target);

/// Computes on pairs of words where the target lacks 64-bit integers.
void emulate_int64(Module& module, const Target& target);

/// Cuts vectors into pieces of `max_lanes`, but for words that are stored whole to an 8- or 16-bit buffer.
/// It adds only legal operations, and nothing may fold after it.
void split_vectors(Module& module, const Target& target);

}  // namespace lanecast::ir
