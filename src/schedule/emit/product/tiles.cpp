#include "schedule/emit/product/tiles.h"

namespace lanecast::schedule {

std::unique_ptr<Tiles> start_tiles(Lowering& lowering, const TilePlan& plan, int chained) {
  if (const auto* matrix = std::get_if<MatrixTiling>(&plan.tiling))
    return (matrix->direct_run > 0 ? start_direct_tiles : start_matrix_tiles)(lowering, plan);
  return (std::holds_alternative<SharedTiling>(plan.tiling) ? start_shared_tiles : start_serial_tiles)(lowering, plan,
                                                                                                       chained);
}

std::vector<ir::Expr> grid_position(Lowering& lowering, ir::Expr rest, const std::vector<Term>& counts) {
  std::vector<ir::Expr> places;
  for (const Term& term : counts) {
    const ir::Expr count = ir::cast(rest->type.scalar, ir::max(count_of(lowering, term), 1));
    const ir::Expr place = ir::cast(ScalarType::I32, &term == &counts.back() ? rest : rest % count);
    places.push_back(lowering.code().let("place", place, ir::Facts{0, count->facts.high - 1, 0}));
    rest = rest / count;
  }
  return places;
}

void place_axes(Lowering& lowering, const AxisGroup& group, ir::Expr position) {
  const Chunks chunks(lowering, group, 1);
  chunks.place_inside(position);
  for (Term axis : group.axes) lowering.place(axis, lowering.value_as(ScalarType::I32, chunks.at_run(axis)));
}

StepRange place_slice(Lowering& lowering, const Slices& slices, ir::Expr slice) {
  if (slices.may_be_several()) lowering.place(slices.slice, slice);
  const ir::Expr steps = count_of(lowering, slices.steps);
  const ir::Expr length = count_of(lowering, slices.length);
  const ir::Expr first = lowering.code().let("first", slice * length, ir::Facts{0, steps->facts.high - 1, 0});
  return {first,
          lowering.code().let("end", first + ir::min(length, steps - first), ir::Facts{1, steps->facts.high, 0})};
}

void store_slice(Lowering& lowering, const Slices& slices, const std::vector<Store>& whole,
                 const std::vector<Store>& partial, const std::function<void(const std::vector<Store>&)>& store) {
  const auto scoped = [&](const std::vector<Store>& stores) {
    const Lowering::Scope scope(lowering);
    store(stores);
  };
  if (!slices.may_be_several()) return store(whole);
  lowering.code().when(
      count_of(lowering, slices.count) > 1, [&] { scoped(partial); }, [&] { scoped(whole); });
}

Cells reduce_in_chains(Lowering& lowering, Tiles& tiles, const TilePlan& plan, const Corner& corner, ir::Expr first,
                       ir::Expr end, Term most_steps) {
  const Product& product = plan.product;
  const int chain_steps = plan.chain / plan.size.depth;
  const ir::Type type = {product.body->type, tiles.layout().lanes};
  if (product.reduction != Reduction::Sum || type.scalar != ScalarType::F32 || most_steps->high <= chain_steps) {
    return tiles.reduce(corner, first, end);
  }
  ir::Writer& code = lowering.code();
  Cells totals(product.results().size() * tiles.layout().rows.size() * tiles.layout().columns.size());
  for (Partial& total : totals) total.value = code.var("total", identity_of(code.pool(), Reduction::Sum, type));
  // Between chains the totals alternate between two halves of an array. That keeps them in memory, and so leaves
  // the registers to the running sums. Mesa would hold an array of up to 64 words in registers all the same.
  const int half = std::max(static_cast<int>(totals.size()) * type.lanes, 36);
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
    : lowering_(lowering),
      product_(product),
      parts_(product.is_dot() && !lowering.launch().machine().target.cpu ? lanes : 1) {
  const ir::Type type = {product.body->type, lanes / parts_};
  while (cells_.size() < count * parts_)
    cells_.emplace_back(lowering.code(), product.reduction, type, 1, first_position);
}

// Down one column and up the next, so that each multiply-add shares an operand with the one before it. NVIDIA's
// registers deliver that one for nothing.
void RunningCells::add_dots(const std::vector<ir::Expr>& left, const std::vector<ir::Expr>& right) {
  const std::size_t columns = right.size() * parts_;
  for (std::size_t column = 0; column < columns; ++column) {
    const ir::Expr run = ir::cast(product_.body->type, right[column / parts_]);
    const ir::Expr factor = parts_ == 1 ? run : ir::lane(run, static_cast<int>(column % parts_));
    for (std::size_t n = 0; n < left.size(); ++n) {
      const std::size_t row = column % 2 == 0 ? n : left.size() - 1 - n;
      cells_[row * columns + column].add({ir::cast(product_.body->type, left[row]) * factor});
    }
  }
}

void RunningCells::add(const Side& left, const Side& right, ir::Expr position) {
  if (product_.is_dot()) return add_dots(left[0], right[0]);
  const std::size_t runs = right[0].size();
  for (std::size_t cell = 0; cell < cells_.size(); ++cell) {
    const Lowering::Scope scope(lowering_);
    for (std::size_t n = 0; n < left.size(); ++n) lowering_.bind(product_.left[n].placeholder, left[n][cell / runs]);
    for (std::size_t n = 0; n < right.size(); ++n) lowering_.bind(product_.right[n].placeholder, right[n][cell % runs]);
    cells_[cell].add({lowering_.value(product_.body), position});
  }
}

Cells RunningCells::cells() const {
  Cells results;
  for (std::size_t first = 0; first < cells_.size(); first += parts_) {
    std::vector<ir::Expr> lanes;
    for (int n = 0; parts_ > 1 && n < parts_; ++n) lanes.push_back(cells_[first + n].tiers()[0]);
    results.push_back(parts_ > 1 ? named(lowering_.code(), {ir::concat(lanes)}) : cells_[first].result());
  }
  return results;
}

}  // namespace lanecast::schedule
