#pragma once

// The running reductions of a thread's rows of a stream.

#include "schedule/emit/stream/stream.h"

namespace lanecast::schedule {

/// The keys that the mask lets through for any, and for all, of a tile's rows.
struct TileKeys {
  ir::Expr first_of_any;
  ir::Expr end_of_any;
  ir::Expr first_of_all;
  ir::Expr end_of_all;
};

class RunningRows {
 public:
  RunningRows(Lowering& lowering, const Stream& stream, const CellLayout& layout, ir::Expr first_row, int tile_keys,
              const TileKeys& keys);

  /// Takes in the scores of tile number `tile`.
  std::vector<Weights> add(ir::Expr tile, CellValues known);

  /// For each row, the most of `RunningMax::logit`.
  const std::vector<ir::Expr>& tops() const { return tops_; }
  /// For each row, a statistic's result so far, the same in all of the row's threads.
  Cells merged(std::size_t statistic) const;

 private:
  std::vector<ir::Expr> masked_logits(const TileCells& tile, ir::Expr is_edge, const CellValues& known) const;
  /// Raises the tops, and gives the powers and the factors by which earlier sums shrink.
  Weights exponentiate(const std::vector<ir::Expr>& logits);
  std::vector<ir::Expr> terms_of(const Field& reduction, const TileCells& tile, const CellValues& known) const;
  Partial best_of_row(Reduction reduction, const TileCells& tile, const Cells& cells, std::size_t row) const;

  Lowering& lowering_;
  ir::Writer& code_;
  Graph& graph_;
  const Stream& stream_;
  const CellLayout& layout_;
  ir::Expr first_row_;
  TileKeys keys_;
  int tile_keys_;
  bool is_ragged_;
  ir::Expr rate_;
  std::vector<ir::Expr> tops_;
  std::vector<Cells> statistics_;
};

}  // namespace lanecast::schedule
