// One launch in which each workgroup takes a tile of rows along a slice of the keys.

#include "schedule/contraction/stream.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "schedule/contraction/operand_memory.h"
#include "schedule/contraction/slices.h"
#include "schedule/contraction/stream_rows.h"
#include "schedule/estimate.h"

namespace lanecast::schedule::contraction {
namespace {

constexpr int kLeastTilesToSkip = 4;
constexpr int kLeastTilesInSlice = 4;

/// Whether keys that the mask rules out add nothing, so long as their values are finite.
bool can_skip(const Stream& stream) {
  const auto adds_nothing = [&](const RowReduction& reduction) { return is_bare_power(stream, reduction); };
  return stream.softmax && !stream.softmax->logit->has_check && (!stream.weighted || adds_nothing(*stream.weighted)) &&
         std::all_of(stream.statistics.begin(), stream.statistics.end(), adds_nothing);
}

/// For each batch, whether a value is infinite or NaN: even a weight of 0 then makes the sum NaN.
Term find_special_values(Planner& planner, const Product& values) {
  Terms& terms = planner.terms();
  const Term value = values.right[0].value;
  const std::vector<Term> bound = joined(values.depth.axes, values.columns.axes);
  const Term is_special = terms.negation(terms.apply(Op::IsFinite, ScalarType::Bool, {value}));
  const Term any = terms.reduce(Reduction::Max, terms.cast(ScalarType::I32, is_special), bound, extents_of(bound));
  return store_scratch(planner, "special", followed_by(value, values.batch), any);
}

class StreamLauncher {
 public:
  StreamLauncher(Planner& planner, const Group& group, const Stream& stream, const StreamTilePlan& tiling)
      : planner_(planner),
        terms_(planner.terms()),
        group_(group),
        stream_(stream),
        scores_(stream.scores),
        tiling_(tiling),
        row_tiles_(terms_.ceil_div(scores_.rows.size, tiling.size.rows)),
        value_tiles_(terms_.ceil_div(stream.values.columns.size, tiling.value_columns)),
        tiles_(terms_.mul(terms_.mul(row_tiles_, value_tiles_), scores_.batch.size)),
        key_tiles_(terms_.ceil_div(scores_.columns.size, tiling.size.columns)),
        slices_(planner, tiles_, key_tiles_, preferred_slices(), longest_slice()),
        merged_(group.writes[0]) {}

  void launch() {
    const Term mask = stream_.softmax ? stream_.softmax->mask : terms_.truth(true);
    const KeyRange range = key_range_of(terms_, mask, scores_.rows, scores_.columns.axes[0]);
    const bool skips =
        !(range.firsts.empty() && range.ends.empty()) && can_skip(stream_) && typical(key_tiles_) >= kLeastTilesToSkip;
    const Term special = skips && stream_.weighted ? find_special_values(planner_, stream_.values) : nullptr;

    LaunchWriter launch(planner_, "", terms_.mul(tiles_, slices_.count()), tiling_.size.threads);
    Lowering lowering(launch);
    const std::vector<ir::Expr> position =
        grid_position(lowering, {value_tiles_, row_tiles_, slices_.count(), scores_.batch.size});
    // Under a causal mask the last rows have most to do, so they start first.
    const ir::Expr row_tile = skips ? ir::max(count_of(lowering, row_tiles_) - 1 - position[1], 0) : position[1];
    const Corner corner = {tile_start(lowering, row_tile, tiling_.size.rows),
                           tile_start(lowering, position[0], tiling_.value_columns)};
    Slices::Steps steps = slices_.place(lowering, position[2]);
    place_span(lowering, scores_.batch, position[3]);
    const TileKeys keys =
        keys_of_tile(lowering, range, scores_.rows, corner.row, tiling_.size.rows, scores_.columns.size);
    if (skips) steps = unmasked(lowering, steps, keys, special);

    const std::unique_ptr<StreamTiles> tiles = tiling_.start(lowering);
    const bool uses_top = stream_.softmax && holds(stream_.result, stream_.softmax->top);
    RunningRows rows(lowering, stream_, tiles->score_layout(), corner.row, tiling_.size.columns, keys, uses_top);
    const std::vector<ir::Expr> sums =
        tiles->run(corner, steps.first, steps.end,
                   [&](ir::Expr tile, const std::vector<ir::Expr>& scores) { return rows.add(tile, scores); });
    store(lowering, *tiles, corner, rows, sums);

    const Term cells = terms_.mul(terms_.mul(scores_.batch.size, scores_.rows.size), scores_.columns.size);
    launch.finish(terms_.mul(terms_.mul(cells, terms_.add(scores_.depth.size, stream_.values.columns.size)), 2));
    slices_.finish(group_.axes, merged_);
  }

 private:
  int preferred_slices() const {
    const double filling = planner_.target().compute_units / typical(tiles_);
    return static_cast<int>(
        std::max(1.0, std::min(filling < 1.5 ? 1 : 2 * filling, typical(key_tiles_) / kLeastTilesInSlice)));
  }

  Term longest_slice() const {
    const Term most = terms_.number(tiling_.most_tiles);
    const std::int64_t limit = planner_.target().quirks.loop_iteration_limit;
    if (limit == 0) return most;
    const Term each = terms_.mul(terms_.add(scores_.depth.size, tiling_.size.columns), 2);
    return terms_.max(terms_.min(most, terms_.floor_div(terms_.number(limit), each)), terms_.number(1));
  }

  Slices::Steps unmasked(Lowering& lowering, const Slices::Steps& steps, const TileKeys& keys, Term special) const {
    ir::Writer& code = lowering.code();
    const int columns = tiling_.size.columns;
    ir::Expr first = ir::min(ir::max(steps.first, keys.first_of_any / columns), steps.end - 1);
    ir::Expr end = ir::max(ir::min(steps.end, (keys.end_of_any + (columns - 1)) / columns), first + 1);
    if (special) {
      const ir::Expr takes_all = ir::not_equal(lowering.value(planner_.graph().address(special)), 0);
      first = ir::select(takes_all, steps.first, first);
      end = ir::select(takes_all, steps.end, end);
    }
    return {code.let("first", first, ir::Facts{0, steps.end->facts.high - 1, 0}),
            code.let("end", end, ir::Facts{1, steps.end->facts.high, 0})};
  }

  void store(Lowering& lowering, const StreamTiles& tiles, const Corner& corner, const RunningRows& rows,
             const std::vector<ir::Expr>& sums) {
    // The first of a row's threads stores what belongs to the whole row.
    const CellLayout& scores = tiles.score_layout();
    const CellLayout row_layout = {scores.rows, {lowering.launch().thread() & scores.team_bits}};
    const CellLayout& layout = stream_.weighted ? tiles.value_layout() : row_layout;
    const Span no_columns = span_of(terms_, {});
    const TileCells row_cells(lowering, scores_.rows, no_columns, row_layout, corner);
    const TileCells cells(lowering, scores_.rows, stream_.values.columns, layout, corner);

    CellValues of_rows;
    if (stream_.softmax) of_rows.emplace_back(stream_.softmax->top, rows.tops());
    for (std::size_t n = 0; n < stream_.statistics.size(); ++n) {
      const Cells merged = rows.merged(n);
      of_rows.emplace_back(stream_.statistics[n].result, results_of(merged));
      if (!merged[0].position) continue;
      std::vector<ir::Expr> best;
      for (const Partial& row : merged) best.push_back(row.value);
      of_rows.emplace_back(best_of(n), std::move(best));
    }
    CellValues known;
    for (const auto& [leaf, values] : of_rows) {
      std::vector<ir::Expr>& spread = known.emplace_back(leaf, std::vector<ir::Expr>()).second;
      for (const ir::Expr value : values) spread.insert(spread.end(), layout.columns.size(), value);
    }
    if (stream_.weighted) known.emplace_back(stream_.weighted->result, sums);

    slices_.branch(
        lowering, [&] { cells.store({address(planner_.graph(), whole_write())}, known); },
        [&] {
          std::vector<Store> stores = add_partials();
          if (stream_.weighted) {
            cells.store({stores.back()}, known);
            stores.pop_back();
          }
          row_cells.store(stores, of_rows);
        });
  }

  /// The stand-in for the value that an `Arg` statistic has found.
  Term best_of(std::size_t statistic) const {
    constexpr int kFirstBestNumber = 32;
    return stand_in(terms_, kFirstBestNumber + static_cast<int>(statistic), stream_.statistics[statistic].body->type);
  }

  std::vector<RowReduction> reductions() const {
    std::vector<RowReduction> all = stream_.statistics;
    if (stream_.weighted) all.push_back(*stream_.weighted);
    return all;
  }

  Term times(Term a, Term b) const { return terms_.apply(Op::Mul, a->type, {a, b}); }

  /// Where every logit is -inf, the formula's powers are NaN.
  Write whole_write() const {
    TermMap results;
    if (const std::optional<Softmax>& softmax = stream_.softmax) {
      const ScalarType type = softmax->top->type;
      const Term is_empty =
          terms_.apply(Op::Equal, ScalarType::Bool, {softmax->top, terms_.identity(Reduction::Max, type)});
      const Term nan = terms_.constant(type, float_bits(type, std::numeric_limits<double>::quiet_NaN()));
      const Term factor = terms_.where(is_empty, nan, terms_.identity(Reduction::Product, type));
      results[softmax->top] = times(softmax->top, softmax->scale);
      for (const RowReduction& reduction : reductions()) {
        if (reduction.follows_top) results[reduction.result] = times(reduction.result, factor);
      }
    }
    Write write = group_.writes[0];
    write.value = terms_.replace(stream_.result, std::move(results));
    return write;
  }

  /// Sets the write that merges the slices, and gives their stores, with the weighted sum's last.
  std::vector<Store> add_partials() {
    const std::vector<Term> row_axes = joined(scores_.batch.axes, scores_.rows.axes);
    std::vector<Store> stores;
    const auto add = [&](Term leaf, const std::vector<Term>& axes) {
      const Slices::Partials partials = slices_.add_partials("partial", axes, leaf);
      stores.push_back(partials.store);
      return partials.read;
    };
    TermMap results;
    Term shrinkage = nullptr;
    if (const std::optional<Softmax>& softmax = stream_.softmax) {
      const Term own = add(softmax->top, row_axes);
      const Term top = slices_.merged(Reduction::Max, own);
      const Term distance = terms_.apply(Op::Sub, top->type, {own, top});
      shrinkage = terms_.apply(Op::Exp, top->type, {times(times(distance, softmax->scale), softmax->sharpness)});
      results[softmax->top] = times(top, softmax->scale);
    }
    const std::vector<RowReduction> all = reductions();
    for (std::size_t n = 0; n < all.size(); ++n) {
      const Term own = add(all[n].result, n < stream_.statistics.size() ? row_axes : group_.axes);
      if (is_arg(all[n].reduction)) {
        const Term best = add(best_of(n), row_axes);
        results[all[n].result] = slices_.at_slice(own, slices_.merged(all[n].reduction, best));
      } else {
        results[all[n].result] = slices_.merged(all[n].reduction, all[n].follows_top ? times(own, shrinkage) : own);
      }
    }
    merged_.value = terms_.replace(stream_.result, std::move(results));
    return stores;
  }

  Planner& planner_;
  Terms& terms_;
  const Group& group_;
  const Stream& stream_;
  const Product& scores_;
  const StreamTilePlan& tiling_;
  Term row_tiles_;
  Term value_tiles_;
  Term tiles_;
  Term key_tiles_;
  Slices slices_;
  Write merged_;
};

}  // namespace

bool schedule_stream(Planner& planner, const Group& group) {
  const std::optional<Stream> stream = find_stream(planner.terms(), group.writes[0].value, group.axes);
  if (!stream || !suits_tiles(planner, stream->scores) || stream->scores.columns.size->low < 1) return false;
  if (stream->weighted && !suits_tiles(planner, stream->values)) return false;
  const std::int64_t limit = planner.target().quirks.loop_iteration_limit;
  const std::int64_t most_depth = limit > 0 ? limit / 4 : kLongestChain * kMostChains;
  if (stream->scores.depth.size->low > most_depth) return false;
  planner.require_at_most(stream->scores.depth.size, most_depth);

  std::optional<StreamTilePlan> tiling = plan_matrix_stream(planner, *stream);
  if (!tiling) tiling = plan_chained_stream(planner, *stream);
  if (tiling) StreamLauncher(planner, group, *stream, *tiling).launch();
  return tiling.has_value();
}

}  // namespace lanecast::schedule::contraction
