// A stream with both products on the matrix units. The queries and the weights stay in registers. Each round
// multiplies one tile's keys and the previous tile's values, so that the units work while the weights are computed.

#include <utility>

#include "schedule/emit/product/matrix_parts.h"
#include "schedule/emit/stream/stream.h"
#include "schedule/graph/operand_parts.h"

namespace lanecast::schedule {
namespace {

class MatrixStream final : public StreamTiles {
 public:
  MatrixStream(Lowering& lowering, const StreamLaunch& launch, const MatrixStreamTiling& tiling)
      : lowering_(lowering),
        stream_(launch.stream),
        plan_(tiling),
        keys_in_tile_(launch.tiles.size.columns),
        team_rows_(launch.tiles.size.rows * tiling.unit.team * tiling.key_teams / launch.tiles.size.threads),
        team_keys_(keys_in_tile_ / tiling.key_teams),
        writer_(lowering, tiling.unit),
        value_writer_(lowering, tiling.value_unit),
        corner_{writer_.team() / tiling.key_teams * team_rows_, number(lowering, 0)},
        first_key_(writer_.team() % tiling.key_teams * team_keys_) {
    while (std::ssize(sums_) < tiling.sums) sums_.push_back(accumulators("sum", launch.tiles.value_columns));
    value_layout_ = sums_[0].layout(corner_);
    const int step = tiling.unit.shape.k;
    for (const OperandSource& part : tiling.values) {
      values_.emplace_back(value_writer_, ir::MatrixUse::Right, part,
                           TileFormat{launch.tiles.value_columns, keys_in_tile_, tiling.pipeline.slots},
                           sums_[0].width());
    }
    for (std::size_t n = 0; n < tiling.depths.size(); ++n) {
      queries_.emplace_back(writer_, "query", ir::MatrixUse::Left, team_rows_, tiling.depths[n], step);
      scores_.push_back(accumulators("score", team_keys_));
      keys_.emplace_back(writer_, ir::MatrixUse::Right, tiling.keys[n],
                         TileFormat{keys_in_tile_, tiling.padded(tiling.depths[n]), tiling.pipeline.slots},
                         scores_[n].width());
      in_first_products_.insert(in_first_products_.end(), scores_[n].all().begin(), scores_[n].all().end());
    }
    score_layout_ = scores_[0].layout({corner_.row, first_key_});
    for (int part = 0; part < (tiling.has_remainders ? 2 : tiling.sums); ++part) {
      weights_.emplace_back(value_writer_, "weight", ir::MatrixUse::Left, team_rows_, team_keys_, step);
      in_second_product_.insert(in_second_product_.end(), weights_.back().all().begin(), weights_.back().all().end());
    }
    for (const MatrixGrid& sums : sums_)
      in_second_product_.insert(in_second_product_.end(), sums.all().begin(), sums.all().end());
  }

  const CellLayout& score_layout() const override { return score_layout_; }
  const CellLayout& value_layout() const override { return value_layout_; }

  std::vector<ir::Expr> run(const Corner& corner, ir::Expr first, ir::Expr end, const Weigh& weigh) override {
    Pipeline pipeline(lowering_, plan_.pipeline, in_order({plan_.keys, plan_.values}));
    pipeline.start(first, end + 1, [&](const Request& request) { return fetch(corner, end, request); });
    for (std::size_t n = 0; n < queries_.size(); ++n) load_queries(queries_[n], stream_.scores[n], corner.row);
    for (const MatrixGrid& sums : sums_) sums.clear();
    for (const MatrixGrid& weights : weights_) weights.clear();
    const auto add_tile = [&](ir::Expr tile) {
      const ir::Expr slot = pipeline.arrive(tile);
      if (!plan_.unit.in_background) pipeline.prefetch(tile);
      writer_.start(in_second_product_);
      for (std::size_t n = 0; n < scores_.size(); ++n) multiply(scores_[n], {&queries_[n], 1}, keys_[n], slot, true);
      add_values(slot);
      if (plan_.unit.in_background) pipeline.prefetch(tile);
      writer_.await(in_first_products_, plan_.sums * plan_.value_parts);
      CellValues scores;
      for (std::size_t n = 0; n < scores_.size(); ++n)
        scores.emplace_back(stream_.scores[n].result, scores_[n].unpack());
      const std::vector<Weights> weights = weigh(tile, scores);
      writer_.await(in_second_product_, 0);
      for (std::size_t n = 0; n < weights.size(); ++n) {
        rescale(sums_[n], weights[n]);
        set_weights(n, weights[n].cells);
      }
      pipeline.leave();
    };
    lowering_.code().loop("tile", first, end, 1, add_tile, 1);

    const ir::Expr slot = pipeline.arrive(end);
    writer_.start(in_second_product_);
    add_values(slot);
    writer_.await(in_second_product_, 0);
    pipeline.drain();
    std::vector<ir::Expr> all;
    for (const MatrixGrid& sums : sums_) {
      for (const ir::Expr sum : sums.unpack()) all.push_back(weight_scale() != 1 ? sum * (1 / weight_scale()) : sum);
    }
    return all;
  }

 private:
  static void rescale(const MatrixGrid& sums, const Weights& weights) {
    if (weights.rescaling.empty()) return;
    std::vector<ir::Expr> runs = sums.unpack();
    for (std::size_t n = 0; n < runs.size(); ++n) runs[n] = runs[n] * weights.factor(n, runs.size());
    sums.pack(runs);
  }

  MatrixGrid accumulators(const std::string& name, int columns) {
    return {writer_,    name,    ir::MatrixUse::Accumulator,
            team_rows_, columns, plan_.unit.in_background ? columns : plan_.unit.shape.n};
  }

  /// Powers are at most 1. Times this, they and their remainders are far from `f16`'s subnormals.
  double weight_scale() const {
    return plan_.has_remainders && plan_.value_unit.shape.operand == ScalarType::F16 ? 16384 : 1;
  }

  PendingStores fetch(const Corner& corner, ir::Expr end, const Request& request) const {
    const ir::Expr is_wanted = plan_.pipeline.in_background ? request.is_wanted : ir::Expr();
    const auto start_of = [&](ir::Expr tile) {
      return lowering_.code().let("next", ir::max(ir::min(tile, end - 1), 0)) * keys_in_tile_;
    };
    std::vector<PendingStores> pending;
    for (const OperandTile& keys : keys_)
      pending.push_back(keys.loader().fetch(start_of(request.step), number(lowering_, 0), request, is_wanted));
    const ir::Expr has_values = request.is_first ? ir::boolean(lowering_.code().pool(), false) : is_wanted;
    for (const OperandTile& values : values_)
      pending.push_back(values.loader().fetch(corner.column, start_of(request.step - 1), request, has_values));
    return in_turn(std::move(pending));
  }

  void load_queries(const MatrixGrid& queries, const Product& product, ir::Expr first_row) const {
    const CellLayout layout = queries.layout(corner_);
    const TileCells cells(lowering_, product.rows, product.depth, layout, {first_row, number(lowering_, 0)});
    const Term query = lowering_.graph().address(product.left[0].value);
    const ir::Expr zero = ir::real(lowering_.code().pool(), {ScalarType::F32}, 0);
    queries.pack(cells.within_columns(cells.evaluate(query, {}), zero));
  }

  /// Each of `parts` meets `right`, which is loaded once for them all. Scores replace the last tile's.
  void multiply(const MatrixGrid& sums, std::span<const MatrixGrid> parts, OperandTile& right, ir::Expr slot,
                bool are_scores) {
    const ir::Expr first_column = are_scores ? first_key_ : number(lowering_, 0);
    const ir::Expr first_depth = are_scores ? number(lowering_, 0) : first_key_;
    for (std::size_t step = 0; step < parts[0].across(); ++step) {
      const ir::Expr depth = first_depth + static_cast<int>(step) * parts[0].width();
      for (std::size_t column = 0; column < sums.across(); ++column) {
        const int taken = right.take(0, slot, first_column + static_cast<int>(column) * sums.width(), depth);
        for (const MatrixGrid& left : parts) {
          std::vector<int> lefts;
          for (std::size_t row = 0; row < sums.down(); ++row) lefts.push_back(left.at(row, step));
          multiply_column(writer_, sums, column, lefts, taken, are_scores && step == 0);
        }
      }
    }
    writer_.commit();
  }

  void add_values(ir::Expr slot) {
    for (std::size_t n = 0; n < sums_.size(); ++n)
      multiply(sums_[n], {&weights_[n], plan_.has_remainders ? 2U : 1U}, values_[n], slot, false);
    if (plan_.value_parts > 1) multiply(sums_[0], {weights_.data(), 1}, values_[1], slot, false);
  }

  void set_weights(std::size_t sum, std::vector<ir::Expr> weights) const {
    ir::Writer& code = lowering_.code();
    if (!plan_.has_remainders) {
      const bool rounds_here =
          !packs_well() && element() == ScalarType::BF16 && stream_.is_bare_power(stream_.weighted_sums()[sum]);
      for (ir::Expr& weight : weights) {
        weight = value_writer_.unrounded(weight);
        if (!rounds_here) continue;
        // Veltkamp's splitting rounds in two steps what cannot overflow. A running power has no ties worth keeping.
        weight = code.let("rounded",
                          cut(ir::fma(weight, ir::real(code.pool(), weight->type, -0x1p16), weight * (0x1p16 + 1))));
      }
      return weights_[sum].pack(weights);
    }
    std::vector<ir::Expr> remainders;
    for (ir::Expr& weight : weights) {
      const ir::Expr whole = code.let("weight", weight * weight_scale());
      weight = code.let("high", high_part(whole));
      remainders.push_back(packs_well() ? whole - weight : code.let("low", cut(whole - weight)));
    }
    weights_[0].pack(weights);
    weights_[1].pack(remainders);
  }

  ScalarType element() const { return plan_.value_unit.shape.operand; }
  bool packs_well() const { return packs_to_nearest(lowering_.launch().machine().target, element()); }

  /// To the digits of the unit's type.
  ir::Expr cut(ir::Expr value) const {
    const ir::Expr bits = ir::bitcast({ScalarType::U32, value->type.lanes}, value);
    return ir::bitcast(value->type, bits & (element() == ScalarType::F16 ? kHalfDigitsMask : 0xFFFF0000U));
  }

  /// As operand_parts.h makes them. An infinity goes to the remainder.
  ir::Expr high_part(ir::Expr weight) const {
    if (plan_.clamps_weights) {
      const double most = Magnitudes::of_type(element()).most;
      weight = ir::binary(ir::Op::NativeMax, ir::binary(ir::Op::NativeMin, weight, most), -most);
    }
    return plan_.value_parts > 1 ? ir::cast(ScalarType::F32, ir::cast(element(), weight)) : cut(weight * kJustUnderOne);
  }

  Lowering& lowering_;
  const Stream& stream_;
  const MatrixStreamTiling& plan_;
  int keys_in_tile_;
  int team_rows_;
  int team_keys_;
  MatrixWriter writer_;
  MatrixWriter value_writer_;
  Corner corner_;
  ir::Expr first_key_;  ///< The team's, in each tile.
  std::vector<MatrixGrid> sums_;
  std::vector<OperandTile> values_;
  CellLayout value_layout_;
  CellLayout score_layout_;
  std::vector<MatrixGrid> queries_;
  std::vector<MatrixGrid> scores_;
  std::vector<OperandTile> keys_;
  std::vector<MatrixGrid> weights_;
  std::vector<int> in_first_products_;
  std::vector<int> in_second_product_;
};

}  // namespace

std::unique_ptr<StreamTiles> start_stream(Lowering& lowering, const StreamLaunch& launch,
                                          const MatrixStreamTiling& tiling) {
  return std::make_unique<MatrixStream>(lowering, launch, tiling);
}

}  // namespace lanecast::schedule
