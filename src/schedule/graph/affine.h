#pragma once

#include <optional>
#include <span>
#include <vector>

#include "schedule/terms/term.h"

namespace lanecast::schedule {

/// The sum of some variables times these factors, and the offset. Null is 0.
struct Affine {
  std::vector<Term> factors;
  Term offset = nullptr;
};

/// `value` in that form, with no variable in any part, if it has one. Checks on the variables' way are left out.
std::optional<Affine> as_affine(Terms& terms, Term value, std::span<const Term> variables);

}  // namespace lanecast::schedule
