#pragma once

// The ways to compute a stream's tiles.

#include <memory>
#include <vector>

#include "schedule/emit/product/tiles.h"

namespace lanecast::schedule {

/// What one tile of scores does to the weighted sums.
struct Weights {
  std::vector<ir::Expr> cells;
  std::vector<ir::Expr> rescaling;  ///< For each of a thread's rows, or none.

  /// The factor for run number `run` of `runs`.
  ir::Expr factor(std::size_t run, std::size_t runs) const { return rescaling[run * rescaling.size() / runs]; }
};

/// Writes the loop over a row's tiles.
class StreamTiles {
 public:
  /// Gives the weights of each sum.
  using Weigh = std::function<std::vector<Weights>(ir::Expr tile, const CellValues& scores)>;

  virtual ~StreamTiles() = default;

  virtual const CellLayout& score_layout() const = 0;
  /// It has the same rows.
  virtual const CellLayout& value_layout() const = 0;
  /// Gives the weighted sums in turn, whose tile starts at `corner`, over the tiles of scores from `first` up to `end`.
  virtual std::vector<ir::Expr> run(const Corner& corner, ir::Expr first, ir::Expr end, const Weigh& weigh) = 0;
};

std::unique_ptr<StreamTiles> start_stream(Lowering& lowering, const StreamLaunch& launch,
                                          const MatrixStreamTiling& tiling);
std::unique_ptr<StreamTiles> start_stream(Lowering& lowering, const StreamLaunch& launch, const ChainedTiling& tiling);

}  // namespace lanecast::schedule
