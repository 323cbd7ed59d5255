#include "schedule/emit/stream/stream_rows.h"

namespace lanecast::schedule {

RunningRows::RunningRows(Lowering& lowering, const Stream& stream, const CellLayout& layout, ir::Expr first_row,
                         int tile_keys, const TileKeys& keys)
    : lowering_(lowering),
      code_(lowering.code()),
      graph_(lowering.graph()),
      stream_(stream),
      layout_(layout),
      first_row_(first_row),
      keys_(keys),
      tile_keys_(tile_keys),
      is_ragged_(alignment_of(stream.keys().size) < tile_keys) {
  if (stream.softmax) {
    rate_ = code_.let("rate", lowering.value(stream.softmax->rate));
    const ir::Expr lowest = identity_of(code_.pool(), Reduction::Max, rate_->type);
    while (tops_.size() < layout.rows.size()) tops_.push_back(code_.var("top", lowest));
  }
  for (const Field& statistic : stream.statistics) {
    for (Partial& row : statistics_.emplace_back(layout.rows.size())) {
      row.value = code_.var("running", identity_of(code_.pool(), statistic.reduction, {statistic.body->type}));
      if (is_arg(statistic.reduction)) row.position = code_.var("running_at", number(lowering, INT32_MAX));
    }
  }
}

std::vector<ir::Expr> RunningRows::masked_logits(const TileCells& tile, ir::Expr is_edge,
                                                 const CellValues& known) const {
  std::vector<ir::Expr> logits = tile.evaluate(graph_.address(stream_.softmax->logit), known);
  if (ir::is_false(is_edge)) return logits;
  for (ir::Expr& logit : logits) logit = code_.var("logit", logit);
  code_.when(is_edge, [&] {
    const Lowering::Scope scope(lowering_);
    std::vector<ir::Expr> mask = tile.evaluate(graph_.address(stream_.softmax->mask), known);
    if (is_ragged_) mask = tile.within_columns(std::move(mask), ir::boolean(code_.pool(), false));
    for (std::size_t n = 0; n < logits.size(); ++n) {
      code_.assign(logits[n],
                   ir::select(mask[n], logits[n], identity_of(code_.pool(), Reduction::Max, logits[n]->type)));
    }
  });
  return logits;
}

Weights RunningRows::exponentiate(const std::vector<ir::Expr>& logits) {
  const std::size_t runs = layout_.columns.size();
  const ir::Expr lowest = identity_of(code_.pool(), Reduction::Max, rate_->type);
  const auto higher = [&](const Partial& a, const Partial& b) {
    return Partial{ir::call(stream_.softmax->is_read ? ir::Op::Max : ir::Op::NativeMax, {a.value, b.value})};
  };
  Weights weights;
  for (std::size_t row = 0; row < tops_.size(); ++row) {
    const Partial own = merge_row(code_, higher, layout_, cells_of(logits), row);
    const ir::Expr top = merge_team(lowering_.launch(), higher, layout_, higher(own, {tops_[row]})).value;
    // While every logit is -inf, so that their distance from the top is NaN, they add nothing.
    const ir::Expr base =
        code_.let("base", ir::select(ir::equal(top, lowest), ir::real(code_.pool(), top->type, 0), top));
    const auto power = [&](ir::Expr logit, int headroom) {
      const ir::Expr offset = ir::real(code_.pool(), top->type, -headroom);
      return ir::call(ir::Op::Exp2, {headroom == 0 ? (logit - base) * rate_ : ir::fma(logit - base, rate_, offset)});
    };
    weights.rescaling.push_back(code_.let("shrinkage", power(tops_[row], 0)));
    code_.assign(tops_[row], top);
    for (std::size_t run = 0; run < runs; ++run)
      weights.cells.push_back(code_.let("power", power(logits[row * runs + run], stream_.softmax->headroom)));
  }
  return weights;
}

std::vector<ir::Expr> RunningRows::terms_of(const Field& reduction, const TileCells& tile,
                                            const CellValues& known) const {
  std::vector<ir::Expr> values = tile.evaluate(graph_.address(reduction.body), known);
  if (!is_ragged_ || stream_.is_bare_power(reduction)) return values;
  return tile.within_columns(std::move(values), identity_of(code_.pool(), reduction.reduction, {reduction.body->type}));
}

// Finding the best value first, and then the first cell that has it, takes far fewer steps than merging positions.
Partial RunningRows::best_of_row(Reduction reduction, const TileCells& tile, const Cells& cells,
                                 std::size_t row) const {
  const Reduction extreme = reduction == Reduction::ArgMax ? Reduction::Max : Reduction::Min;
  const ir::Expr best = merge_row(code_, combiner_of(extreme), layout_, cells, row).value;
  const auto runs = static_cast<int>(layout_.columns.size());
  const int lanes = layout_.lanes;
  ir::Expr place = number(lowering_, 0);
  for (int n = runs * lanes; n-- > 0;) {
    const ir::Expr cell = at_lane(cells[row * runs + n / lanes].value, n % lanes);
    const ir::Expr is_best = is_float(cell->type.scalar)
                                 ? ir::either(ir::equal(cell, best), ir::call(ir::Op::IsNan, {cell}))
                                 : ir::equal(cell, best);
    place = code_.let("place", ir::select(is_best, number(lowering_, n), place));
  }
  const ir::Expr step = runs > 1 ? layout_.columns[1] - layout_.columns[0] : number(lowering_, 0);
  return {best, code_.let("best_at", at_lane(tile.columns_of(0), 0) + place / lanes * step + place % lanes)};
}

std::vector<Weights> RunningRows::add(ir::Expr number, CellValues known) {
  const ir::Expr first_key = number * tile_keys_;
  const Lowering::Scope scope(lowering_);
  const TileCells tile(lowering_, stream_.rows(), stream_.keys(), layout_, {first_row_, first_key});
  Weights powers;
  if (stream_.softmax) {
    const ir::Expr is_edge = ir::either(first_key < keys_.first_of_all, keys_.end_of_all < first_key + tile_keys_);
    powers = exponentiate(masked_logits(tile, is_edge, known));
    known.emplace_back(stream_.softmax->power, powers.cells);
  }

  for (std::size_t n = 0; n < statistics_.size(); ++n) {
    const Field& statistic = stream_.statistics[n];
    Cells cells = cells_of(terms_of(statistic, tile, known));
    for (Partial& run : cells) run = is_arg(statistic.reduction) ? named(code_, run) : run;
    for (std::size_t row = 0; row < layout_.rows.size(); ++row) {
      const Partial& running = statistics_[n][row];
      const Partial own = is_arg(statistic.reduction)
                              ? best_of_row(statistic.reduction, tile, cells, row)
                              : merge_row(code_, combiner_of(statistic.reduction), layout_, cells, row);
      const Partial after =
          named(code_, statistic.follows_top ? Partial{ir::fma(running.value, powers.rescaling[row], own.value)}
                                             : merge(statistic.reduction, running, own));
      code_.assign(running.value, after.value);
      if (running.position) code_.assign(running.position, after.position);
    }
  }
  std::vector<Weights> weights;
  for (const Field& sum : stream_.weighted_sums())
    weights.push_back({terms_of(sum, tile, known), sum.follows_top ? powers.rescaling : std::vector<ir::Expr>()});
  return weights;
}

Cells RunningRows::merged(std::size_t statistic) const {
  Cells rows;
  for (const Partial& own : statistics_[statistic]) {
    rows.push_back(merge_team(lowering_.launch(), combiner_of(stream_.statistics[statistic].reduction), layout_, own));
  }
  return rows;
}

}  // namespace lanecast::schedule
