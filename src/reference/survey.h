#pragma once

#include <memory>
#include <vector>

#include "program/program.h"

namespace lanecast::frontend {

struct NodeFacts {
  /// The indices that its value depends on, in rising order.
  std::shared_ptr<const std::vector<IndexId>> free_indices;
  int users = 0;
  bool reduces = false;            ///< It holds a reduction or a scan.
  bool follows_reduction = false;  ///< It, or a temporary behind it, does.
  int roundings = 0;               ///< The most float operations on a way to it.
  bool is_coarse = false;          ///< It follows a float sum, or a rounding to 16 bits.
  bool varies = false;             ///< It holds a reduction whose extent varies, and so may take any time.
  bool reads_earlier = false;      ///< It holds an `Op::Earlier`.
  LoopId loop = -1;                ///< The innermost loop over tensors with whose steps it changes.

  bool depends_on(IndexId index) const;
};

struct Survey {
  explicit Survey(const Program& program);

  std::vector<NodeFacts> nodes;
  /// Whether errors pass through enough sums or operations for their worst case to be far from the truth.
  bool is_deep = false;
  std::vector<int> tensor_users;  ///< Being an output counts as one.

  /// What is made at each step of a loop over tensors, and in none inside it.
  struct Body {
    std::vector<TensorId> tensors;
    std::vector<NodeId> folds;  ///< Reductions and scans.
  };
  std::vector<Body> bodies;
};

}  // namespace lanecast::frontend
