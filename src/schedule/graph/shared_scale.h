#pragma once

#include <optional>

#include "schedule/graph/graph.h"

namespace lanecast::schedule {

/// A long sum of products with the factor that they all have, such as a block of weights' scale, taken out of it.
struct ScaledSum {
  Term value;
  /// Where this holds it is not the sum as written, whose infinities of both signs would meet.
  Term is_infinite;
};

std::optional<ScaledSum> with_shared_scale_out(Graph& graph, Term sum);

}  // namespace lanecast::schedule
