// A stream made of two ordinary tilings: one for the scores, whose weights are the left operand of the other.

#include "schedule/emit/stream/stream.h"

namespace lanecast::schedule {
namespace {

class ChainedStream final : public StreamTiles {
 public:
  ChainedStream(Lowering& lowering, const ChainedTiling& tiling, int keys)
      : lowering_(lowering), tiling_(tiling), keys_(keys) {
    for (const TilePlan& score : tiling.scores) scores_.push_back(start_tiles(lowering, score));
    if (tiling.values) values_ = start_tiles(lowering, *tiling.values, keys);
  }

  const CellLayout& score_layout() const override { return scores_[0]->layout(); }
  const CellLayout& value_layout() const override { return values_->layout(); }

  std::vector<ir::Expr> run(const Corner& corner, ir::Expr first, ir::Expr end, const Weigh& weigh) override {
    ir::Writer& code = lowering_.code();
    std::vector<ir::Expr> sums(values_ ? value_layout().rows.size() * value_layout().columns.size() : 0);
    for (ir::Expr& sum : sums)
      sum = code.var("weighted", ir::real(code.pool(), {ScalarType::F32, value_layout().lanes}, 0));
    const auto add_tile = [&](ir::Expr tile) {
      const Lowering::Scope scope(lowering_);
      const std::vector<Weights> all = weigh(tile, scores_of({corner.row, tile * keys_}));
      if (!values_) return;
      const Weights& weights = all[0];
      const Cells more = weighted_values(corner, tile, weights.cells);
      for (std::size_t n = 0; n < sums.size(); ++n) {
        code.assign(sums[n], weights.rescaling.empty()
                                 ? sums[n] + more[n].value
                                 : ir::fma(sums[n], weights.factor(n, sums.size()), more[n].value));
      }
    };
    code.loop("tile", first, end, 1, add_tile, 1);
    return sums;
  }

 private:
  Term steps_of(const TilePlan& plan) const {
    return lowering_.terms().ceil_div(plan.product.depth.size, plan.size.depth);
  }

  CellValues scores_of(const Corner& corner) {
    CellValues scores;
    for (std::size_t n = 0; n < scores_.size(); ++n) {
      const TilePlan& plan = tiling_.scores[n];
      const ir::Expr end = count_of(lowering_, steps_of(plan));
      const Cells cells =
          reduce_in_chains(lowering_, *scores_[n], plan, corner, number(lowering_, 0), end, steps_of(plan));
      scores.emplace_back(plan.product.result, results_of(cells));
    }
    return scores;
  }

  Cells weighted_values(const Corner& corner, ir::Expr tile, const std::vector<ir::Expr>& weights) {
    const int steps = keys_ / tiling_.values->size.depth;
    const ir::Expr all = count_of(lowering_, steps_of(*tiling_.values));
    values_->set_left(score_layout(), weights);
    return values_->reduce(corner, tile * steps, lowering_.code().let("end", ir::min(tile * steps + steps, all)));
  }

  Lowering& lowering_;
  const ChainedTiling& tiling_;
  int keys_;  ///< In a tile.
  std::vector<std::unique_ptr<Tiles>> scores_;
  std::unique_ptr<Tiles> values_;
};

}  // namespace

std::unique_ptr<StreamTiles> start_stream(Lowering& lowering, const StreamLaunch& launch, const ChainedTiling& tiling) {
  return std::make_unique<ChainedStream>(lowering, tiling, launch.tiles.size.columns);
}

}  // namespace lanecast::schedule
