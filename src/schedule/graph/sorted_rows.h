#pragma once

// A counting sort, as stages, of rows that each choose one of a few matrices. It puts them into blocks that each
// have one matrix, and so can be tiles of a product.

#include "schedule/graph/graph.h"
#include "schedule/graph/machine.h"

namespace lanecast::schedule {

struct SortedRows {
  std::vector<Term> axes;  ///< The block, and the line in it.
  TermMap rows;            ///< The row that lies there. Where none does, it is the first.
  Term is_filled = nullptr;
  Term choice = nullptr;     ///< Of the block.
  std::vector<Term> places;  ///< The block and line of each row. One whose choice is out of range has none.
};

class RowSorter {
 public:
  /// The rows are the points of `choice`'s axes.
  RowSorter(Graph& graph, Term choice, Term matrices);

  /// Typical figures.
  double block_rows() const { return static_cast<double>(block_rows_); }
  double blocks() const;
  double seconds(const Machine& machine) const;

  /// Adds the stages ahead of `before`. Gives nothing if the sizes may be 0 or too large.
  std::optional<SortedRows> sort(StageId before);

 private:
  Graph& graph_;
  Term choice_;
  Term matrices_;
  std::int64_t block_rows_;
};

}  // namespace lanecast::schedule
