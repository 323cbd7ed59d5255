#pragma once

// The one way to split a reduction: its range is cut into parts, each part's state is stored, and a later launch
// merges the states. It serves long rows, deep products, streams, scans' totals and one-pass statistics.

#include <string>
#include <vector>

#include "schedule/graph/graph.h"

namespace lanecast::schedule {

class Split {
 public:
  /// Into as many parts as `part` counts. Their states lie side by side if `parts_last`, and else a part at a time.
  Split(Graph& graph, std::string name, Term part, bool parts_last = false)
      : graph_(graph), name_(std::move(name)), part_(part), parts_last_(parts_last) {}

  Term part() const { return part_; }
  /// `axes` with the part's.
  std::vector<Term> with_part(std::vector<Term> axes) const;
  const std::vector<Write>& writes() const { return writes_; }

  /// The reduction of `body` over this part, of `length` positions, of the `total` that `axes` span. If `padded`, the
  /// last part is made as long as the others.
  Term reduce_part(Reduction reduction, Term body, std::span<const Term> axes, Term total, Term length,
                   bool padded = false) const;
  /// Stores a field of each part's state, at each point of `axes`, and gives the `Read` of it.
  Term keep(Term value, const std::vector<Term>& axes);
  /// Reduces a formula of kept fields over the parts.
  Term merge(Reduction reduction, Term formula) const;
  /// Keeps and merges the state of one reduction: its value and, for an `Arg` one, where that was found.
  Term whole(Reduction reduction, Term value, Term position, const std::vector<Term>& axes);

 private:
  Graph& graph_;
  std::string name_;
  Term part_;
  bool parts_last_;
  std::vector<Write> writes_;
};

}  // namespace lanecast::schedule
