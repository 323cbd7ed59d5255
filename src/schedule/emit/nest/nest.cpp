#include "schedule/emit/nest/items.h"
#include "schedule/emit/nest/reduction_loop.h"
#include "schedule/emit/nest/running_scans.h"
#include "schedule/emit/nest/team.h"

namespace lanecast::schedule {
namespace {

/// Makes a row's reductions, and then its stores, whose points along `spread` the team shares out.
void write_row(Lowering& lowering, const TeamLoop& loop, const std::vector<Term>& spread,
               const std::vector<Store>& stores) {
  Terms& terms = lowering.terms();
  const Term points = terms.points(spread);
  RunningScans scans(lowering, loop, points);
  for (const Store& store : stores) {
    if (spread.size() == 1) scans.follow(store.value, spread[0]);
  }
  // A scan's lanes and team are not laid out for the loops in its formula.
  run_reductions(lowering, terms_of(stores), scans.empty() ? loop : TeamLoop());
  const auto write = [&](const TeamLoop& own, Term first, Term length) {
    sweep(lowering, own, length, spread.empty() ? "item" : spread.back()->name, scans.has_barriers(),
          [&](std::span<const Step> steps, ir::Expr round) {
            scans.advance(steps, round);
            std::vector<Copy> copies;
            for (const Step& step : steps)
              copies.push_back({terms.positions_at(terms.add(first, step.position), spread), step.valid});
            lowering.store(stores_at(terms, stores, copies));
          });
  };
  sweep_with_tail(terms, spread.empty() ? TeamLoop{{}, loop.team} : loop, points, write);
}

}  // namespace

void emit(Lowering& lowering, const NestLaunch& launch) {
  const NestLayout& layout = launch.layout;
  Team team(lowering, layout.team, layout.adjacent);
  for_each_item(lowering, layout.tiling, team.slot(), layout.team > 1, [&](std::span<const Copy> copies) {
    write_row(lowering, {layout.loop, &team}, launch.spread, stores_at(lowering.terms(), launch.stores, copies));
  });
}

void emit(Lowering& lowering, const StencilLaunch& launch) {
  Terms& terms = lowering.terms();
  const Term workgroup = lowering.graph().limits.chunk_axis("tile", terms.points(launch.tiles), 1);
  lowering.bind(workgroup, lowering.launch().workgroup());
  const TermMap positions = terms.positions_at(workgroup, launch.tiles);
  for (Term tile : launch.tiles)
    lowering.place(tile, lowering.value_as(lowering.launch().workgroup()->type.scalar, positions.at(tile)));
  for (const NestLaunch& part : launch.parts) {
    if (&part != &launch.parts.front()) lowering.code().barrier();
    const Lowering::Scope scope(lowering);
    lowering.launch().begin_part(ir::integer(lowering.launch().pool(), {ScalarType::I32}, 0));
    emit(lowering, part);
  }
}

}  // namespace lanecast::schedule
