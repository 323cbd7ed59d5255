#pragma once

// The cells of a workgroup's tile, as its threads hold them. All positions are `i32`.

#include <span>
#include <utility>
#include <vector>

#include "schedule/emit/accumulator.h"
#include "schedule/emit/lowering.h"

namespace lanecast::schedule {

ir::Expr number(const Lowering& lowering, std::int64_t value);
/// The value of a term that is neither negative nor too large.
ir::Expr count_of(Lowering& lowering, Term term);

/// The first position of tile number `tile`.
ir::Expr tile_start(Lowering& lowering, ir::Expr tile, int cells);

/// A group of axes cut into runs of `lanes` positions, which must divide its size.
class Chunks {
 public:
  Chunks(Lowering& lowering, const AxisGroup& group, int lanes);

  int lanes() const { return lanes_; }
  /// `term` at the run that `place` names.
  Term at_run(Term term) const { return lowering_->terms().substitute(term, axes_); }
  const TermMap& axes() const { return axes_; }
  /// At one position of that run.
  TermMap axes_at(int position) const;
  /// Names the run that starts at `position`, or the last one if that is past the end.
  void place(ir::Expr position) const;
  void place_inside(ir::Expr position) const { lowering_->place(run_, position / lanes_); }
  ir::Expr is_inside(ir::Expr position) const { return position < size_; }

 private:
  Lowering* lowering_;
  int lanes_;
  Term run_;
  std::vector<Term> group_;
  TermMap axes_;
  ir::Expr size_;
  ir::Expr last_;
};

/// A thread holds every one of its runs of columns in every one of its rows. Both count from the tile's corner.
struct CellLayout {
  std::vector<ir::Expr> rows = {};
  std::vector<ir::Expr> columns = {};
  int lanes = 1;
  /// The threads that share rows have ids that differ only in these bits.
  int team_bits = 0;
};

/// One vector for each run, row by row.
using Cells = std::vector<Partial>;

struct Corner {
  ir::Expr row;
  ir::Expr column;
};

/// Placeholders, and their values at each run.
using CellValues = std::vector<std::pair<Term, std::vector<ir::Expr>>>;

/// The values, or for an `Arg` reduction the positions.
std::vector<ir::Expr> results_of(const Cells& cells);
/// Gives each placeholder an equal share of the values, in order.
CellValues dealt_to(const std::vector<Term>& placeholders, const std::vector<ir::Expr>& values);
Cells cells_of(const std::vector<ir::Expr>& values);

/// Evaluates and stores terms at a thread's cells of one tile.
class TileCells {
 public:
  TileCells(Lowering& lowering, const AxisGroup& rows, const AxisGroup& columns, const CellLayout& layout,
            Corner corner)
      : lowering_(lowering), rows_(rows), columns_(columns), layout_(layout), corner_(corner) {}

  /// `term` is addressed. Cells past the end take the place of the last one.
  std::vector<ir::Expr> evaluate(Term term, const CellValues& known) const;
  void store(const std::vector<Store>& stores, const CellValues& known) const;

  /// The column of each lane of run number `run` of any row.
  ir::Expr columns_of(std::size_t run) const;
  /// `values`, with `other` in the cells past the last column.
  std::vector<ir::Expr> within_columns(std::vector<ir::Expr> values, ir::Expr other) const;

 private:
  using Visit = std::function<void(ir::Expr is_inside)>;
  /// Binds the placeholders and the runs for each piece of each cell run in turn.
  void for_each_piece(const Chunks& rows, const Chunks& columns, const CellValues& known, const Visit& visit) const;
  int piece_lanes() const;

  Lowering& lowering_;
  const AxisGroup& rows_;
  const AxisGroup& columns_;
  const CellLayout& layout_;
  Corner corner_;
};

using Combiner = std::function<Partial(const Partial&, const Partial&)>;
Combiner combiner_of(Reduction reduction);
/// Merges the cells of row number `row` that this thread holds.
Partial merge_row(ir::Writer& code, const Combiner& combine, const CellLayout& layout, const Cells& cells,
                  std::size_t row);
/// Gives all the threads that share a row the merge of their own results.
Partial merge_team(LaunchWriter& launch, const Combiner& combine, const CellLayout& layout, Partial own);

}  // namespace lanecast::schedule
