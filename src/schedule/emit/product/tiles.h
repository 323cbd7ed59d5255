#pragma once

// The ways to compute one tile of a product. The depth is taken in steps.

#include <memory>

#include "schedule/emit/product/cells.h"

namespace lanecast::schedule {

/// Writes the code by which a workgroup computes tiles. The batch's axes are bound before it is made.
class Tiles {
 public:
  virtual ~Tiles() = default;

  virtual const CellLayout& layout() const = 0;
  /// Reduces over the steps from `first` up to `end`, of which there is at least one. A twin's cells come last.
  virtual Cells reduce(const Corner& corner, ir::Expr first, ir::Expr end) = 0;
  /// Starts the loads of the next `reduce`, which may lie in the next round of a loop. Once this is used, every
  /// `reduce` needs it.
  virtual void look_ahead(const Corner& /*corner*/, ir::Expr /*first*/, ir::Expr /*end*/) {}
  /// Takes the left operand of the next `reduce` from the cells of another tile, with the same rows.
  virtual void set_left(const CellLayout& /*layout*/, const std::vector<ir::Expr>& /*values*/) {}
};

/// `chained` is 0, or the depth of the cells that `set_left` will take.
std::unique_ptr<Tiles> start_tiles(Lowering& lowering, const TilePlan& plan, int chained = 0);
std::unique_ptr<Tiles> start_matrix_tiles(Lowering& lowering, const TilePlan& plan);
std::unique_ptr<Tiles> start_direct_tiles(Lowering& lowering, const TilePlan& plan);
std::unique_ptr<Tiles> start_shared_tiles(Lowering& lowering, const TilePlan& plan, int chained);
std::unique_ptr<Tiles> start_serial_tiles(Lowering& lowering, const TilePlan& plan, int chained);

/// As `Tiles::reduce` over at most `most_steps`, with long `f32` sums made of several chains.
Cells reduce_in_chains(Lowering& lowering, Tiles& tiles, const TilePlan& plan, const Corner& corner, ir::Expr first,
                       ir::Expr end, Term most_steps);

/// Gives each count's place in the number `rest`, the first count's changing fastest.
std::vector<ir::Expr> grid_position(Lowering& lowering, ir::Expr rest, const std::vector<Term>& counts);
/// Binds the group's axes.
void place_axes(Lowering& lowering, const AxisGroup& group, ir::Expr position);

struct StepRange {
  ir::Expr first;
  ir::Expr end;
};

/// Binds the slice, and gives its steps.
StepRange place_slice(Lowering& lowering, const Slices& slices, ir::Expr slice);
/// Has `store` make the whole stores where there is one slice, and the partial ones where there are several.
void store_slice(Lowering& lowering, const Slices& slices, const std::vector<Store>& whole,
                 const std::vector<Store>& partial, const std::function<void(const std::vector<Store>&)>& store);

/// A thread's cells of a plain product, while it runs.
class RunningCells {
 public:
  /// For each operand, its value at each of the thread's rows, or at each of its runs of columns.
  using Side = std::vector<std::vector<ir::Expr>>;

  RunningCells(Lowering& lowering, const Product& product, std::size_t count, int lanes, ir::Expr first_position);

  void add(const Side& left, const Side& right, ir::Expr position);
  Cells cells() const;

 private:
  void add_dots(const std::vector<ir::Expr>& left, const std::vector<ir::Expr>& right);

  Lowering& lowering_;
  const Product& product_;
  int parts_;  ///< Accumulators for each run.
  std::vector<Accumulator> cells_;
};

}  // namespace lanecast::schedule
