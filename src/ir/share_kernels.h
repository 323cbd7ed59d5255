#pragma once

#include "ir/module.h"

namespace lanecast::ir {

/// Leaves one kernel for those that differ only in their names and in where their reads of a buffer start, as a
/// network's layers do, so that a driver builds it once. Starts that differ become constants of the launches.
/// Kernels that report different faults stay apart, and `Launch::name` keeps the entry that each launch would have had.
void share_kernels(Module& module);

}  // namespace lanecast::ir
