#pragma once

// What the schedules for matrix units share: operands' tiles in shared memory, and grids of accumulators.

#include <string>
#include <vector>

#include "ir/matrix_layout.h"
#include "schedule/emit/product/loader.h"

namespace lanecast::schedule {

/// Writes matrix statements.
class MatrixWriter {
 public:
  MatrixWriter(Lowering& lowering, Unit unit) : lowering_(lowering), unit_(unit) {}

  Lowering& lowering() const { return lowering_; }
  const Unit& unit() const { return unit_; }
  ir::Expr team() const { return lowering_.launch().thread() / unit_.team; }

  int declare(std::string name, ir::MatrixUse use, int rows, int columns, ir::MatrixForm form = ir::MatrixForm::Held);
  const ir::Matrix& matrix(int place) const { return lowering_.launch().kernel().matrices[place]; }
  void add(ir::MatrixStmt stmt) const { lowering_.code().add({std::move(stmt)}); }

  /// Sets a matrix from a thread's cells.
  void pack(int matrix, std::vector<ir::Expr> cells) const {
    add({ir::MatrixOp::Pack, {matrix}, {}, std::move(cells)});
  }
  /// Packing rounds, so an operand's `value` can do without its own rounding to the unit's type.
  ir::Expr unrounded(ir::Expr value) const;

  // These do nothing unless products run in the background.
  void start(std::vector<int> matrices) const;
  void commit() const;
  void await(std::vector<int> matrices, int running) const;

 private:
  Lowering& lowering_;
  Unit unit_;
};

/// One operand's tiles in shared memory, as a unit reads them.
class OperandTile {
 public:
  /// `width` is how many rows or columns go to one product.
  OperandTile(MatrixWriter& writer, ir::MatrixUse use, const OperandSource& source, TileFormat format, int width);

  const TileLoader& loader() const { return loader_; }
  /// The operand of one product, in the tile's matrix number `place`.
  int take(std::size_t place, ir::Expr slot, ir::Expr cell, ir::Expr depth);

 private:
  int matrix(std::size_t place);

  MatrixWriter& writer_;
  ir::MatrixUse use_;
  int width_;
  bool along_depth_;
  std::vector<int> matrices_;
  TileLoader loader_;
};

/// One team's block of matrices with the same shape.
class MatrixGrid {
 public:
  /// Each matrix has the unit's rows and `width` columns.
  MatrixGrid(MatrixWriter& writer, const std::string& name, ir::MatrixUse use, int rows, int columns, int width);

  const std::vector<int>& all() const { return matrices_; }
  std::size_t down() const { return matrices_.size() / across_; }
  std::size_t across() const { return across_; }
  int width() const { return width_; }
  int at(std::size_t row, std::size_t column) const { return matrices_[row * across_ + column]; }

  /// For the block whose first cell is `corner`.
  CellLayout layout(const Corner& corner, RunOrder order = RunOrder::Pairs) const;
  void clear() const;
  std::vector<ir::Expr> unpack(RunOrder order = RunOrder::Pairs) const;
  /// From pairs.
  void pack(const std::vector<ir::Expr>& runs) const;

 private:
  int thread_rows() const { return ir::rows_per_thread(writer_.matrix(matrices_[0])); }
  /// The number, row by row, of the pair that holds a matrix's cell.
  std::size_t pair_of(std::size_t matrix, int cell) const;

  MatrixWriter& writer_;
  std::size_t across_;
  int width_;
  std::vector<int> matrices_;
};

/// Adds to a column of `sums` the products of one step of the unit's depth, or with `replaces` sets it to them.
void multiply_column(const MatrixWriter& writer, const MatrixGrid& sums, std::size_t column, std::span<const int> lefts,
                     int right, bool replaces = false);
/// The same for one part of the right operand, and the parts of the left one that meet it. Twins have their own `sums`.
void multiply_parts(const MatrixWriter& writer, std::span<const MatrixGrid> sums, std::size_t column,
                    std::span<const std::vector<int>> lefts, std::size_t part, int right);

}  // namespace lanecast::schedule
