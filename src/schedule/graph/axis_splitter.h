#pragma once

// Cutting an axis in two, as `h` into `h // 4` and `h % 4`, leaves every element where it was. So it costs nothing, for
// an output too, and can show a product that a subscript was hiding.

#include <map>
#include <optional>

#include "schedule/graph/graph.h"

namespace lanecast::schedule {

class AxisSplitter {
 public:
  explicit AxisSplitter(Graph& graph) : graph_(graph) {}

  /// The two axes of a quotient and a remainder, or none unless `divisor` is known to divide the extent.
  std::vector<Term> parts_of(Term axis, Term divisor) const;
  bool can_split(StageId id) const;
  /// Gives a new stage, which has `parts` for `axis` and takes over any buffer. The old one becomes a view of it.
  StageId split(StageId id, Term axis, const std::vector<Term>& parts);
  /// Splits a stage that reads a view along one of its own axes in the same way, so that the two can still fuse.
  std::optional<StageId> follow(StageId id);

 private:
  struct View {
    std::size_t place = 0;
    Term divisor = nullptr;
  };

  Graph& graph_;
  std::map<StageId, View> views_;
};

}  // namespace lanecast::schedule
