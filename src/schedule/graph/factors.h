#pragma once

#include <vector>

#include "schedule/terms/term.h"

namespace lanecast::schedule {

struct Factor {
  Term value = nullptr;
  bool divides = false;

  bool operator==(const Factor&) const = default;
};

/// The operands of nested multiplications and divisions. A divisor stays whole.
std::vector<Factor> factors_of(Term term);
Term product_of(Terms& terms, ScalarType type, const std::vector<Factor>& factors);
/// Takes out of `factors`, and gives, those for which `is_wanted` holds.
std::vector<Factor> take_factors(std::vector<Factor>& factors, const std::function<bool(Term)>& is_wanted);

/// A positive number of moderate size that is the same everywhere, such as `rsqrt(D)`.
bool is_scale(Term term);

}  // namespace lanecast::schedule
