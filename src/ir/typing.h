#pragma once

#include "ir/expr.h"

namespace lanecast::ir {

/// Throws `ErrorKind::Program`, with the operation, the types and the rule, unless the node is well-typed.
void check_types(const NodeKey& node);

}  // namespace lanecast::ir
