// One launch in which each workgroup takes a tile of rows along a slice of the keys.

#include <algorithm>
#include <array>

#include "schedule/emit/stream/stream_rows.h"

namespace lanecast::schedule {
namespace {

TileKeys keys_of_tile(Lowering& lowering, const StreamLaunch& launch, ir::Expr first_row) {
  const Chunks rows(lowering, launch.stream.rows(), 1);
  const ir::Expr size = count_of(lowering, launch.stream.keys().size);
  // A linear bound is at its least and its most in the first and the last row.
  const auto extremes = [&](Term bound) {
    std::array<ir::Expr, 2> values;
    for (std::size_t n = 0; n < values.size(); ++n) {
      const Lowering::Scope scope(lowering);
      rows.place(first_row + (n == 0 ? 0 : launch.tiles.size.rows - 1));
      const ir::Expr value = lowering.value(rows.at_run(lowering.graph().address(bound)));
      values[n] = lowering.code().let(
          "bound", ir::cast(ScalarType::I32, ir::max(ir::min(value, ir::cast(ScalarType::I64, size)), 0)));
    }
    return std::array{ir::min(values[0], values[1]), ir::max(values[0], values[1])};
  };
  const ir::Expr zero = number(lowering, 0);
  TileKeys tile = {zero, size, zero, launch.keys.is_whole ? size : zero};
  for (Term first : launch.keys.firsts) {
    const std::array<ir::Expr, 2> bounds = extremes(first);
    tile.first_of_any = ir::max(tile.first_of_any, bounds[0]);
    tile.first_of_all = ir::max(tile.first_of_all, bounds[1]);
  }
  for (Term end : launch.keys.ends) {
    const std::array<ir::Expr, 2> bounds = extremes(end);
    tile.end_of_all = ir::min(tile.end_of_all, bounds[0]);
    tile.end_of_any = ir::min(tile.end_of_any, bounds[1]);
  }
  return tile;
}

StepRange unmasked(Lowering& lowering, const StreamLaunch& launch, const StepRange& steps, const TileKeys& keys) {
  const int columns = launch.tiles.size.columns;
  const ir::Expr first = ir::min(ir::max(steps.first, keys.first_of_any / columns), steps.end - 1);
  const ir::Expr end = ir::max(ir::min(steps.end, (keys.end_of_any + (columns - 1)) / columns), first + 1);
  const ir::Expr takes_all = lowering.value(launch.takes_all);
  return {lowering.code().let("first", ir::select(takes_all, steps.first, first),
                              ir::Facts{0, steps.end->facts.high - 1, 0}),
          lowering.code().let("end", ir::select(takes_all, steps.end, end), ir::Facts{1, steps.end->facts.high, 0})};
}

/// Under a causal mask the rows at one end have most to do, so they start first, in several members of the batch at a
/// time.
void longest_first(Lowering& lowering, const StreamLaunch& launch, ir::Expr& row_tile, Term row_tiles,
                   ir::Expr& member) {
  const Term members = launch.stream.batch().size;
  const int together = launch.together;
  ir::Writer& code = lowering.code();
  const ir::Expr count = count_of(lowering, row_tiles);
  const ir::Expr first = member / together * together;
  const ir::Expr width =
      code.let("width", ir::min(count_of(lowering, members) - first, together), ir::Facts{1, together, 0});
  const ir::Expr place = code.let("in_band", member % together * count + row_tile);
  row_tile = code.let("row_tile", launch.keys.ends.empty() ? place / width : count - 1 - place / width,
                      ir::Facts{0, row_tile->facts.high, 0});
  member = code.let("member", first + place % width, ir::Facts{0, member->facts.high, 0});
}

/// Each field that belongs to a whole row, at each of the thread's rows.
CellValues row_fields(const StreamLaunch& launch, const RunningRows& rows) {
  const Stream& stream = launch.stream;
  CellValues fields;
  if (stream.softmax) fields.emplace_back(stream.softmax->top, rows.tops());
  for (std::size_t n = 0; n < stream.statistics.size(); ++n) {
    const Cells merged = rows.merged(n);
    fields.emplace_back(stream.statistics[n].result, results_of(merged));
    std::vector<ir::Expr>& best = fields.emplace_back(launch.bests[n], std::vector<ir::Expr>()).second;
    for (const Partial& row : merged) best.push_back(row.value);
  }
  return fields;
}

void store_fields(Lowering& lowering, const StreamLaunch& launch, const StreamTiles& tiles, const Corner& corner,
                  const CellValues& of_rows, const std::vector<ir::Expr>& sums) {
  const Stream& stream = launch.stream;
  // The first of a row's threads stores what belongs to the whole row.
  const CellLayout& scores = tiles.score_layout();
  const CellLayout row_layout = {scores.rows, {lowering.launch().thread() & scores.team_bits}};
  const AxisGroup no_columns = group_axes(lowering.terms(), {});
  std::vector<Term> results;
  for (const Field& sum : stream.weighted_sums()) results.push_back(sum.result);
  store_slice(lowering, launch.parts, launch.whole, launch.partial, [&](const std::vector<Store>& stores) {
    std::array<std::vector<Store>, 2> by_columns;
    for (const Store& store : stores) {
      const bool has_columns = depends_on(store.offset, stream.values.columns.axes) ||
                               std::ranges::any_of(results, [&](Term sum) { return holds(store.value, sum); });
      by_columns[has_columns ? 1 : 0].push_back(store);
    }
    if (!by_columns[0].empty())
      TileCells(lowering, stream.rows(), no_columns, row_layout, corner).store(by_columns[0], of_rows);
    if (by_columns[1].empty()) return;
    const CellLayout& layout = tiles.value_layout();
    CellValues known = dealt_to(results, sums);
    for (const auto& [field, values] : of_rows) {
      std::vector<ir::Expr>& spread = known.emplace_back(field, std::vector<ir::Expr>()).second;
      for (const ir::Expr value : values) spread.insert(spread.end(), layout.columns.size(), value);
    }
    TileCells(lowering, stream.rows(), stream.values.columns, layout, corner).store(by_columns[1], known);
  });
}

}  // namespace

void emit(Lowering& lowering, const StreamLaunch& launch) {
  Terms& terms = lowering.terms();
  const Stream& stream = launch.stream;
  const StreamPlan& plan = launch.tiles;
  const Term row_tiles = terms.ceil_div(stream.rows().size, plan.size.rows);
  const Term value_tiles = terms.ceil_div(stream.values.columns.size, plan.value_columns);
  std::vector<ir::Expr> position = grid_position(lowering, lowering.launch().workgroup(),
                                                 {value_tiles, row_tiles, launch.slices.count, stream.batch().size});
  if (launch.takes_all) longest_first(lowering, launch, position[1], row_tiles, position[3]);
  const ir::Expr row_tile = position[1];
  const Corner corner = {tile_start(lowering, row_tile, plan.size.rows),
                         tile_start(lowering, position[0], plan.value_columns)};
  StepRange steps = place_slice(lowering, launch.slices, position[2]);
  if (const int teams = plan.key_teams(); teams > 1) {
    const ir::Expr team = lowering.launch().thread() / std::get<MatrixStreamTiling>(plan.tiling).unit.team;
    lowering.place(launch.parts.slice, position[2] * teams + team % teams);
  }
  place_axes(lowering, stream.batch(), position[3]);
  const TileKeys keys = keys_of_tile(lowering, launch, corner.row);
  if (launch.takes_all) steps = unmasked(lowering, launch, steps, keys);

  const std::unique_ptr<StreamTiles> tiles =
      std::visit([&](const auto& tiling) { return start_stream(lowering, launch, tiling); }, plan.tiling);
  RunningRows rows(lowering, stream, tiles->score_layout(), corner.row, plan.size.columns, keys);
  const std::vector<ir::Expr> sums = tiles->run(
      corner, steps.first, steps.end, [&](ir::Expr tile, const CellValues& scores) { return rows.add(tile, scores); });
  store_fields(lowering, launch, *tiles, corner, row_fields(launch, rows), sums);
}

}  // namespace lanecast::schedule
