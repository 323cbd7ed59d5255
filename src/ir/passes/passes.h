#pragma once

// From any well-typed module to the legal form, which is all that the emitters take.
//
// The legal form, for a target:
//
// Types
//   - Values have at most `max_lanes` lanes of `bool`, `i32`, `u32`, `f32` or a type that the target has; never
//     `f16` or `bf16`. Without `bool_vectors`, only scalars are `bool`, and the Mask operations stand in; with them,
//     there are no Mask operations.
//   - A vector of at most 16 bytes of 8- or 16-bit elements may have more lanes if it is only loaded and bitcast to
//     words, or bitcast from words and stored.
//   - No buffer holds `bool`. An 8- or 16-bit element needs `storage8` or `storage16`, and its type.
//   - A kernel's constant is 32 or 64 bits wide. Without `int64`, a 64-bit one is a `u32x2`.
//
// Memory
//   - An access has a scalar index and a scalar `bool` predicate, neither null. It need not be aligned.
//   - An `Atomic` is one that the target has, and no `Check` is left.
//   - A `Shuffle` moves one `i32`, `u32` or `f32`, and 1 < width <= `subgroup_size`, which divides the workgroup.
//
// Conditions
//   - That of an `If` or a `While` is a scalar `bool`. That of a `Select` is `bool` with the values' lanes.
//   - The operands of logical operations are `bool`, and the two of a comparison have one type.
//
// Operations, and no others
//   any type  Constant Variable Broadcast Concat Slice Select Equal NotEqual
//   bool      LogicalAnd LogicalOr LogicalNot
//   numbers   Load Bitcast Less LessEqual Negate Abs Add Sub Mul, the Mask operations,
//             Cast (never from or to `bool`, nor from a float to an integer)
//   integers  LocalId GroupId BitAnd BitOr BitXor BitNot Min Max NativeDiv NativeRem NativeShiftLeft
//             NativeShiftRight; Popcount and Clz on 32 bits; MulSubF16 MulSubBf16
//   floats    Div Fma Round Floor Ceil Trunc IsNan IsInf Sqrt NativeMin NativeMax NativeFloatToInt NativeExp2
//             NativeLog2 NativeSqrt NativeRsqrt NativeReciprocal UnpackF16 PackF16 PackBf16;
//             Min and Max of `f32` if `nan_keeping_min_max`; any for which the module has a routine
//
// Shape
//   - Expressions are shallow trees: what is shared or deep has a `Let`, so an emitter recurses and keeps no table
//     of nodes. A `Load` node is the whole value of a `Let`, alone or under one `Bitcast`.
//   - The end and the step of a `For` read no mutable variable.

#include <functional>
#include <string_view>

#include "ir/module.h"
#include "support/target.h"

namespace lanecast::ir {

/// Sees the module after each pass.
using PassObserver = std::function<void(std::string_view pass, const Module& module)>;

/// After it, the module has the legal form.
constexpr std::string_view kLastPass = "name_values";

/// Runs every pass. Throws `ErrorKind::Program` if the module needs what the target lacks and cannot emulate.
/// Recurses as deep as the module's expressions: see `run_on_deep_stack`.
void legalise(Module& module, const Target& target, const PassObserver& observer = {});

}  // namespace lanecast::ir
