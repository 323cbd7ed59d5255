#pragma once

// The range of a float's formula on any device, which bounds the subscripts that are made from it.

#include <cmath>

#include "schedule/terms/term.h"

namespace lanecast::schedule {

struct RealRange {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
  bool may_be_nan = true;

  /// Every value, with its fraction dropped, is one of `type`.
  bool fits(ScalarType type) const;
};

RealRange real_range(Term term);

}  // namespace lanecast::schedule
