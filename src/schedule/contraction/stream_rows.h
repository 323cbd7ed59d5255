#pragma once

// The running reductions of a thread's rows of a stream.

#include "schedule/contraction/stream.h"
#include "schedule/contraction/stream_mask.h"

namespace lanecast::schedule::contraction {

/// Whether the reduction's body is `power`, perhaps rounded, and so 0 wherever the mask does not hold.
bool is_bare_power(const Stream& stream, const RowReduction& reduction);

class RunningRows {
 public:
  /// With `keeps_nan` the top is NaN if a logit is. Otherwise only the sums are.
  RunningRows(Lowering& lowering, const Stream& stream, const CellLayout& layout, ir::Expr first_row, int tile_keys,
              const TileKeys& keys, bool keeps_nan);

  /// Takes in the scores of tile number `tile`.
  Weights add(ir::Expr tile, const std::vector<ir::Expr>& scores);

  /// For each row, the most of `Softmax::logit`.
  const std::vector<ir::Expr>& tops() const { return tops_; }
  /// For each row, a statistic's result so far, the same in all of the row's threads.
  Cells merged(std::size_t statistic) const;

 private:
  std::vector<ir::Expr> masked_logits(const TileCells& tile, ir::Expr is_edge, const CellValues& known) const;
  /// Raises the tops, and gives the powers and the factors by which earlier sums shrink.
  Weights exponentiate(const std::vector<ir::Expr>& logits);
  std::vector<ir::Expr> terms_of(const RowReduction& reduction, const TileCells& tile, const CellValues& known) const;

  Lowering& lowering_;
  ir::Writer& code_;
  Graph& graph_;
  const Stream& stream_;
  const CellLayout& layout_;
  ir::Expr first_row_;
  TileKeys keys_;
  bool keeps_nan_;
  int tile_keys_;
  bool is_ragged_;
  ir::Expr rate_;  ///< A power is 2 to this times a logit's distance from the top.
  std::vector<ir::Expr> tops_;
  std::vector<Cells> statistics_;
};

}  // namespace lanecast::schedule::contraction
