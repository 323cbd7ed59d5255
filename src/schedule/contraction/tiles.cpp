#include "schedule/contraction/tiles.h"

namespace lanecast::schedule::contraction {

Cells reduce_in_chains(Lowering& lowering, Tiles& tiles, const TilePlan& tiling, const Product& product,
                       const Corner& corner, ir::Expr first, ir::Expr end, Term most_steps) {
  const int chain_steps = tiling.chain / tiling.size.depth;
  const ir::Type type = {product.body->type, tiles.layout().lanes};
  if (product.reduction != Reduction::Sum || type.scalar != ScalarType::F32 || most_steps->high <= chain_steps) {
    return tiles.reduce(corner, first, end);
  }
  ir::Writer& code = lowering.code();
  Cells totals(tiles.layout().rows.size() * tiles.layout().columns.size());
  for (Partial& total : totals) total.value = code.var("total", identity_of(code.pool(), Reduction::Sum, type));
  // Between chains the totals alternate between two halves of an array. That keeps them in memory, and so leaves
  // the registers to the running sums.
  const auto half = static_cast<int>(totals.size()) * type.lanes;
  const ir::Buffer* parked = code.pool().buffer({"totals", type.scalar, ir::Space::Private, true, 2 * half});
  lowering.launch().kernel().locals.push_back(parked);
  const auto add_chain = [&](ir::Expr start) {
    const Lowering::Scope scope(lowering);
    const ir::Expr stop = code.let("chain_end", ir::min(start + chain_steps, end));
    const Cells chain = tiles.reduce(corner, start, stop);
    const auto for_each_run = [&](ir::Expr side, const std::function<void(ir::Expr, const ir::Access&)>& visit) {
      for (std::size_t n = 0; n < totals.size(); ++n)
        visit(totals[n].value, {parked, side * half + static_cast<int>(n) * type.lanes, {}});
    };
    const ir::Expr side = code.let("side", start / chain_steps % 2);
    for (std::size_t n = 0; n < totals.size(); ++n) code.assign(totals[n].value, chain[n].value);
    code.when(first < start, [&] {
      for_each_run(1 - side, [&](ir::Expr total, const ir::Access& at) {
        code.assign(total, total + code.load(at, type.lanes));
      });
    });
    code.when(stop < end,
              [&] { for_each_run(side, [&](ir::Expr total, const ir::Access& at) { code.store(at, total); }); });
  };
  code.loop("chain", first, end, chain_steps, add_chain, 1);
  return totals;
}

RunningCells::RunningCells(Lowering& lowering, const Product& product, std::size_t count, int lanes,
                           ir::Expr first_position)
    : lowering_(lowering), product_(product) {
  for (std::size_t n = 0; n < count; ++n) {
    cells_.emplace_back(lowering.code(), product.reduction, ir::Type{product.body->type, lanes}, 1, first_position);
  }
}

void RunningCells::add(const Side& left, const Side& right, ir::Expr position) {
  const std::size_t runs = right[0].size();
  for (std::size_t cell = 0; cell < cells_.size(); ++cell) {
    const Lowering::Scope scope(lowering_);
    for (std::size_t n = 0; n < left.size(); ++n) lowering_.bind(product_.left[n].stand_in, left[n][cell / runs]);
    for (std::size_t n = 0; n < right.size(); ++n) lowering_.bind(product_.right[n].stand_in, right[n][cell % runs]);
    cells_[cell].add({lowering_.value(product_.body), position});
  }
}

Cells RunningCells::cells() const {
  Cells results;
  for (const Accumulator& cell : cells_) results.push_back(cell.result());
  return results;
}

}  // namespace lanecast::schedule::contraction
