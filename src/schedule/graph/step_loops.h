#pragma once

// Loops over tensors. A state that is not updated in place has two buffers, which swap their parts at each step.
//
// The host does not wait to learn whether a loop goes on. Once its condition has failed, its launches do nothing.

#include <string>
#include <vector>

#include "schedule/graph/group.h"
#include "schedule/graph/machine.h"

namespace lanecast::schedule {

/// Adds the stages that hold a loop together, as those of the program come.
class LoopBuilder {
 public:
  explicit LoopBuilder(Graph& graph) : graph_(graph) {}

  void add_loop(int id, int outer, std::string name, Term steps, bool may_stop_early);
  StageId add_state(Stage state, StageId initial);
  void set_next(StageId state, StageId next);
  void set_last(StageId state, StageId last);
  void set_condition(StageId condition);

 private:
  StageId add_start(Stage state, Term value, std::vector<Term> axes);

  Graph& graph_;
};

/// Whether a state's first value is surely where its last one will be.
bool starts_where_it_ends(const Graph& graph, StageId state);
/// Whether the group tells if its loop goes on.
bool sets_progress(const Graph& graph, const Group& group);

/// Finds the loops that are small enough to be resident, and gives all others their guards and their last copies.
void finish_loops(Graph& graph, const Machine& machine, std::vector<Group>& groups);

}  // namespace lanecast::schedule
