#pragma once

// Range analysis. A node's facts follow from its operands' in constant time.

#include "ir/expr.h"

namespace lanecast::ir {

/// Sets `facts` and `may_wrap` of a well-typed node.
void analyse_range(Node& node);

/// What a load from a constant table can give, the 0 of a false predicate included.
Facts facts_of_table(const Buffer& table);

/// Cuts the bounds to the type and to multiples of 2^zero_bits. Facts that nothing meets give way to one value.
Facts tighten(Facts facts, ScalarType type);

/// What holds of a value that meets either.
Facts join(const Facts& a, const Facts& b);

/// Python's `//`; 0 for a divisor of 0.
WideInt floor_divide(WideInt a, WideInt b);

/// k for 2^k, and nothing for any other number.
std::optional<int> exact_log2(WideInt value);

}  // namespace lanecast::ir
