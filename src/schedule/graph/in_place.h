#pragma once

// Which results may take the place of what they are made from.

#include <map>
#include <vector>

#include "schedule/graph/group.h"
#include "schedule/graph/machine.h"

namespace lanecast::schedule {

/// Has each scatter, and each loop's state, work in the buffer that it starts from, wherever the earlier values can be
/// read before it.
/// Gives, for each output whose start then only copies an input, that input.
std::map<int, int> scatter_in_place(Graph& graph, const Machine& machine, std::vector<Group>& groups);

/// The outputs and inputs that give the result of separate buffers when they are one.
std::vector<Alias> find_aliases(Graph& graph, const std::vector<Group>& groups);

/// A state that only keeps another's last value, as in `old' = v`, lies in that one's other buffer, and needs no copy.
void share_trailing_states(Graph& graph, std::vector<Group>& groups);

}  // namespace lanecast::schedule
