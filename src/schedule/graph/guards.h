#pragma once

#include <vector>

#include "program/program.h"
#include "schedule/terms/term.h"

namespace lanecast::schedule {

/// One more condition under which a node's value is needed: that `owner`'s condition is `holds`. The owner is a
/// `Where`, `And` or `Or`, whose condition is its first operand, or a `ReadOr`, whose condition is being in range.
struct Guard {
  int parent = 0;
  int depth = 0;
  frontend::NodeId owner = -1;
  bool holds = true;
};

struct Guards {
  std::vector<Guard> tree;   ///< The first is the root, which always holds.
  std::vector<int> of_node;  ///< The innermost guard that covers every use of each node.
};

Guards find_guards(const frontend::Program& program);

/// The checks in a reduction may follow axes that its value does not, through their guards. It would then be computed
/// for each point of those. This has it check wherever any of them needs it, by reductions that `settle` takes.
Term with_guards_of_all_users(Terms& terms, Term reduce, const std::function<Term(Term)>& settle);

}  // namespace lanecast::schedule
