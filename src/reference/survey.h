#pragma once

#include <memory>
#include <vector>

#include "program/program.h"

namespace lanecast::frontend {

struct NodeFacts {
  /// The indices that its value depends on, in rising order, so outermost first.
  std::shared_ptr<const std::vector<IndexId>> free_indices;
  int users = 0;
  bool reduces = false;  ///< It holds a reduction or a scan.
  bool varies = false;   ///< It holds a reduction whose extent varies, and so may take any time.

  bool depends_on(IndexId index) const;
};

struct Survey {
  explicit Survey(const Program& program);

  std::vector<NodeFacts> nodes;
  std::vector<int> tensor_users;  ///< Being an output counts as one.
};

}  // namespace lanecast::frontend
