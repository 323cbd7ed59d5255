#pragma once

#include <string>

#include "schedule/lowering.h"

namespace lanecast::schedule {

/// Addressed stores, to be made at every point of `axes`.
struct Nest {
  std::string role = {};  ///< Tells apart the launches, and the knobs, of one group.
  std::vector<Term> axes = {};
  std::vector<Store> stores = {};
  /// A `bool` of sizes: the nest runs only if it holds. Null is true.
  Term condition = nullptr;
  bool may_split = true;
};

void drop_single_axes(Terms& terms, Nest& nest);

Nest address(Graph& graph, const Group& group);

/// Schedules any nest that holds no scan: maps, stencils, gathers, transposes, and reductions along any axes.
void schedule_nest(Planner& planner, const Nest& nest);

}  // namespace lanecast::schedule
