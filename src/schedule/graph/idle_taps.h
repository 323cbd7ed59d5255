#pragma once

#include "schedule/graph/graph.h"

namespace lanecast::schedule {

/// The tests of the form `(i - r) % 2 == 0` that mask a sum over taps `r`, as in a transposed convolution.
std::vector<Term> phase_tests(Term sum);
/// Sums only the taps that pass. Gives the stage's new value, or null. It pays once each `i` has been cut down to its
/// phase.
Term without_idle_taps(Graph& graph, StageId id, Term sum);

}  // namespace lanecast::schedule
