#pragma once

// What a kernel needs of a target, and what a target offers.

#include <cstdint>
#include <functional>
#include <vector>

#include "ir/module.h"
#include "support/target.h"

namespace lanecast::ir {

/// Whether any value or buffer element of the kernel has such a type.
bool uses_type(const Kernel& kernel, const std::function<bool(Type)>& matches);
bool uses_f64(const Kernel& kernel);
bool uses_boxes(const Kernel& kernel);
/// Whether the target has values of an integer type.
bool has_integer(const Target& target, ScalarType type);

/// Each buffer is counted up to the next multiple of `alignment` bytes.
std::int64_t shared_bytes_used(const Kernel& kernel, int alignment = 4);
std::int64_t shared_bytes_allowed(const Target& target);

/// As `lay_out_arguments` takes them: a pair of words is passed as one 64-bit value.
std::vector<ScalarType> constant_types(const Kernel& kernel);

/// The one that a node in the legal form calls, or null.
const Routine* find_routine(const Module& module, Expr node);

/// The target without the types, operations and shared memory that this module, in the legal form, does not use.
Target used_features(const Module& module, Target target);

}  // namespace lanecast::ir
