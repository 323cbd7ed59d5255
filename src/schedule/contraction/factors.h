#pragma once

#include <vector>

#include "schedule/term.h"

namespace lanecast::schedule::contraction {

/// The operands of nested multiplications, where a divisor counts as its reciprocal.
std::vector<Term> factors_of(Terms& terms, Term term);
Term product_of(Terms& terms, ScalarType type, const std::vector<Term>& factors);
/// Moves what stays the same throughout a sum of products out of it.
Term factor_out(Terms& terms, Term reduce);

}  // namespace lanecast::schedule::contraction
