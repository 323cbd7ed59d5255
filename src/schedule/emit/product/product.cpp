// One launch in which each workgroup computes a tile of the product, and then the rest of the write from it.

#include "schedule/emit/product/tiles.h"

namespace lanecast::schedule {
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

}  // namespace

void emit(Lowering& lowering, const ProductLaunch& launch) {
  Terms& terms = lowering.terms();
  ir::Writer& code = lowering.code();
  const TilePlan& plan = launch.tiles;
  const Product& product = plan.product;
  const Term row_tiles = terms.ceil_div(product.rows.size, plan.size.rows);
  const Term column_tiles = terms.ceil_div(product.columns.size, plan.size.columns);
  const std::vector<Term> counts = {terms.mul(row_tiles, column_tiles), launch.slices.count, product.batch.size};
  // Binds the slice and the batch.
  const auto place = [&](ir::Expr tile) {
    const std::vector<ir::Expr> position = grid_position(lowering, tile, counts);
    const Corner corner = corner_of(lowering, position[0], row_tiles, column_tiles, plan.size);
    const StepRange steps = place_slice(lowering, launch.slices, position[1]);
    place_axes(lowering, product.batch, position[2]);
    return std::pair(corner, steps);
  };
  const auto store = [&](const Tiles& tiles, const Corner& corner, const Cells& cells) {
    const TileCells tile(lowering, product.rows, product.columns, tiles.layout(), corner);
    const CellValues known = dealt_to(product.results(), results_of(cells));
    store_slice(lowering, launch.slices, launch.whole, launch.partial,
                [&](const std::vector<Store>& stores) { tile.store(stores, known); });
  };

  if (launch.stride == 0) {
    const auto [corner, steps] = place(lowering.launch().workgroup());
    const std::unique_ptr<Tiles> tiles = start_tiles(lowering, plan);
    return store(*tiles, corner,
                 reduce_in_chains(lowering, *tiles, plan, corner, steps.first, steps.end, launch.slices.length));
  }

  const std::unique_ptr<Tiles> tiles = start_tiles(lowering, plan);
  const ir::Expr count = count_of(lowering, terms.product(counts));
  const auto inside = [&](ir::Expr tile) { return code.let("tile", tile, ir::Facts{0, count->facts.high - 1, 0}); };
  const auto look_ahead = [&](ir::Expr tile) {
    const Lowering::Scope scope(lowering);
    const auto [corner, steps] = place(inside(tile));
    tiles->look_ahead(corner, steps.first, steps.end);
  };
  const std::int64_t span = launch.stride * kMostTilesInTurn;
  const ir::Expr workgroup = ir::cast(ScalarType::I32, lowering.launch().workgroup());
  const ir::Expr first = inside(workgroup / launch.stride * span + workgroup % launch.stride);
  const ir::Expr end = code.let("end", ir::min(first + span, count));
  look_ahead(first);
  const auto take_turn = [&](ir::Expr tile) {
    // The next tile's loads bind the batch's axes anew, and must find nothing that was worked out for this one.
    Lowering::Bindings bindings;
    Corner corner;
    Cells cells;
    {
      const Lowering::Scope scope(lowering);
      const auto [own, steps] = place(tile);
      corner = own;
      cells = tiles->reduce(corner, steps.first, steps.end);
      bindings = scope.bindings();
    }
    code.when(tile + launch.stride < end, [&] { look_ahead(tile + launch.stride); });
    const Lowering::Scope scope(lowering, bindings);
    store(*tiles, corner, cells);
  };
  code.loop("turn", first, end, launch.stride, take_turn, 1);
}

}  // namespace lanecast::schedule
