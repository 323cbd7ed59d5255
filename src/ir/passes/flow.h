#pragma once

// Follows values through operations, and through the variables that hold them.

#include <functional>
#include <unordered_set>

#include "ir/stmt.h"

namespace lanecast::ir {

using NodeTest = std::function<bool(Expr)>;
using NodeSet = std::unordered_set<Expr>;

/// The nodes for which `is_start` holds, and those made from them by steps that all `pass`.
NodeSet downstream(const Block& body, const NodeTest& is_start, const NodeTest& pass);

/// The nodes for which `is_start` holds, and those that they are made from by steps that all `pass`.
NodeSet upstream(const Block& body, const NodeTest& is_start, const NodeTest& pass);

/// Whether each lane of the result is a lane of an operand.
constexpr bool only_moves(Op op) {
  return op == Op::Broadcast || op == Op::Concat || op == Op::Slice || op == Op::Select;
}

/// `==`, `!=`, `<` or `<=` of floats.
bool compares_floats(Expr node);

}  // namespace lanecast::ir
