// One launch in which each workgroup computes a tile of the product, and then the rest of the write from it.

#include "schedule/contraction/contraction.h"

#include <algorithm>

#include "schedule/contraction/factors.h"
#include "schedule/contraction/slices.h"
#include "schedule/contraction/stream.h"
#include "schedule/contraction/tiles.h"

namespace lanecast::schedule {
namespace contraction {
namespace {

constexpr int kBandTiles = 16;

/// Tiles are numbered down bands of rows, so that those in progress together share their operands in the cache.
Corner corner_of(Lowering& lowering, ir::Expr tile, Term row_tiles, Term column_tiles, const TileSize& size) {
  ir::Writer& code = lowering.code();
  const ir::Expr down = ir::max(count_of(lowering, row_tiles), 1);
  const ir::Expr across = ir::max(count_of(lowering, column_tiles), 1);
  ir::Expr row = tile / across;
  ir::Expr column = tile % across;
  if (across->facts.high > kBandTiles / 2) {
    const ir::Expr top = row / kBandTiles * kBandTiles;
    const ir::Expr height = code.let("band_height", ir::min(down - top, kBandTiles), ir::Facts{1, kBandTiles, 0});
    const ir::Expr place = code.let("in_band", tile - top * across, ir::Facts{0, tile->facts.high, 0});
    row = top + place % height;
    column = place / height;
  }
  row = code.let("tile_row", row, ir::Facts{0, down->facts.high - 1, 0});
  column = code.let("tile_column", column, ir::Facts{0, across->facts.high - 1, 0});
  return {tile_start(lowering, row, size.rows), tile_start(lowering, column, size.columns)};
}

/// The most depth that one workgroup may take.
std::int64_t longest_slice(const Target& target, const Product& product, int chain) {
  std::int64_t depth = Assumptions::kNarrowLimit;
  if (product.reduction == Reduction::Sum && product.body->type == ScalarType::F32)
    depth = std::int64_t{chain} * kMostChains;
  const std::int64_t limit = target.quirks.loop_iteration_limit;
  return limit > 0 ? std::min(depth, limit / 2) : depth;
}

std::optional<TilePlan> plan_tiles(Planner& planner, const Product& product) {
  if (planner.serial_threads()) return plan_serial_tiles(planner, product);
  if (std::optional<TilePlan> tiling = plan_matrix_tiles(planner, product, Purpose::Product)) return tiling;
  return plan_shared_tiles(planner, product);
}

void launch_tiles(Planner& planner, const Group& group, const Write& write, Term result, const Product& product,
                  const TilePlan& tiling) {
  Terms& terms = planner.terms();
  const TileSize& size = tiling.size;
  const Term row_tiles = terms.ceil_div(product.rows.size, size.rows);
  const Term column_tiles = terms.ceil_div(product.columns.size, size.columns);
  const Term plane = terms.mul(row_tiles, column_tiles);
  const Term tiles = terms.mul(plane, product.batch.size);
  const std::int64_t most_steps = longest_slice(planner.target(), product, tiling.chain) / size.depth;
  const Slices slices(planner, tiles, terms.ceil_div(product.depth.size, size.depth), tiling.slices,
                      terms.number(is_arg(product.reduction) ? 0 : most_steps));

  LaunchWriter launch(planner, "", terms.mul(tiles, slices.count()), size.threads);
  Lowering lowering(launch);
  const std::vector<ir::Expr> position = grid_position(lowering, {plane, slices.count(), product.batch.size});
  const Corner corner = corner_of(lowering, position[0], row_tiles, column_tiles, size);
  const Slices::Steps steps = slices.place(lowering, position[1]);
  place_span(lowering, product.batch, position[2]);

  const std::unique_ptr<Tiles> computer = tiling.start(lowering);
  const Cells cells =
      reduce_in_chains(lowering, *computer, tiling, product, corner, steps.first, steps.end, slices.length());
  const TileCells tile(lowering, product.rows, product.columns, computer->layout(), corner);
  const CellValues known = {{result, results_of(cells)}};
  Write merged = write;
  slices.branch(
      lowering, [&] { tile.store({address(planner.graph(), write)}, known); },
      [&] {
        const Slices::Partials partials = slices.add_partials("partial", group.axes, result);
        tile.store({partials.store}, known);
        merged.value = terms.replace(write.value, {{result, slices.merged(product.reduction, partials.read)}});
      });
  launch.finish(terms.mul(terms.product(extents_of(joined(group.axes, product.depth.axes))), 2));
  slices.finish(group.axes, merged);
}

bool schedule_product(Planner& planner, const Group& group) {
  Terms& terms = planner.terms();
  Write write = group.writes[0];
  const auto only_reduce = [](Term term) {
    const std::vector<Term> found = find_all({&term, 1}, Kind::Reduce);
    return found.size() == 1 ? found[0] : nullptr;
  };
  const Term whole = only_reduce(write.value);
  if (!whole) return false;
  const Term scaled = factor_out(terms, whole);
  const Term reduce = only_reduce(scaled);
  if (!reduce) return false;

  const std::optional<Product> product = find_product(terms, reduce, group.axes);
  if (!product || !suits_tiles(planner, *product)) return false;
  if (is_arg(product->reduction) && product->depth.size->high > longest_slice(planner.target(), *product, 0))
    return false;
  const std::optional<TilePlan> tiling = plan_tiles(planner, *product);
  if (!tiling) return false;

  const Term result = stand_in(terms, 0, reduce->type);
  write.value = terms.replace(write.value, {{whole, terms.replace(scaled, {{reduce, result}})}});
  launch_tiles(planner, group, write, result, *product, *tiling);
  return true;
}

}  // namespace
}  // namespace contraction

bool schedule_contraction(Planner& planner, const Group& group) {
  if (planner.plain() || group.writes.size() != 1) return false;
  return group.pattern == Pattern::Streamed ? contraction::schedule_stream(planner, group)
                                            : contraction::schedule_product(planner, group);
}

}  // namespace lanecast::schedule
