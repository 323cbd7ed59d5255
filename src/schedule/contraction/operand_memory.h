#pragma once

// How an operand lies in memory, and storing it where it would lie better.

#include <string>
#include <vector>

#include "schedule/contraction/span.h"
#include "schedule/planner.h"

namespace lanecast::schedule::contraction {

/// Whether neighbours in memory are rather neighbours along `depth` than along `side`.
bool lies_along_depth(Graph& graph, Term operand, const Span& side, const Span& depth);
/// Whether each run of `lanes` positions of `span` is one aligned piece of memory for this `Load`.
bool loads_whole_runs(Planner& planner, Term load, const Span& span, int lanes);

/// Whether the target can hold a scratch over `axes`. Dynamic sizes that it cannot are left to a later variant.
bool can_store(const Planner& planner, const std::vector<Term>& axes, ScalarType type);
/// Launches a nest that stores `value` over `axes`, and gives the `Read` of it there.
Term store_scratch(Planner& planner, const std::string& role, const std::vector<Term>& axes, Term value);

}  // namespace lanecast::schedule::contraction
