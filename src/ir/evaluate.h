#pragma once

// The value of each operation, on bits. Constant folding and the interpreter both rest on it.

#include <array>
#include <cstdint>
#include <span>

#include "ir/expr.h"

namespace lanecast::ir {

/// The bits of each lane of a value. Those past its type's lanes mean nothing.
using Lanes = std::array<std::uint64_t, 16>;

/// The value of a well-typed `node` whose operands have these values, for every operation but `Variable`, `LocalId`,
/// `GroupId` and `Load`. It never throws: outside its domain, a `Native` operation gives deliberate rubbish, so that
/// code which relies on it fails its tests.
Lanes evaluate(const NodeKey& node, std::span<const Lanes> operands);

}  // namespace lanecast::ir
