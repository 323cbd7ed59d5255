// Where a stream's terms are 0, so that whole tiles of them can be left out.

#pragma once

#include "schedule/graph/stream.h"

namespace lanecast::schedule {

/// Outside `mask` every field adds 0, as long as none of the `inputs` is NaN or beyond `limit`.
struct ZeroMask {
  Term mask = nullptr;
  std::vector<Term> inputs = {};
  double limit = 0;
};

std::optional<ZeroMask> find_zero_mask(Terms& terms, const Stream& stream);

}  // namespace lanecast::schedule
