#pragma once

#include "ir/module.h"

namespace lanecast::ir {

/// Declarations, scopes, types, and what a per-lane `if` may hold.
void verify_kernel(const Module& module, const Kernel& kernel);

/// That every thread reaches each barrier and shuffle, in a kernel that is otherwise right.
void verify_uniformity(const Module& module, const Kernel& kernel);

/// The signature, and each launch against its kernel.
void verify_plan(const Module& module);

}  // namespace lanecast::ir
