#pragma once

#include "ir/module.h"
#include "support/target.h"

namespace lanecast::ir {

/// Folds every expression again, gives variables what is now known of their values (and 32 bits where they fit), and
/// removes whatever never runs or has no effect. It keeps every part of the legal form but its shape.
void simplify(Module& module, const Target& target);

}  // namespace lanecast::ir
