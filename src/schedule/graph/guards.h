#pragma once

#include <vector>

#include "program/program.h"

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

}  // namespace lanecast::schedule
