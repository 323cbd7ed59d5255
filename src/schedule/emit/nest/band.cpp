#include "schedule/emit/nest/items.h"
#include "schedule/emit/nest/reduction_loop.h"
#include "schedule/emit/nest/team.h"

namespace lanecast::schedule {
namespace {

/// Parts take the rows in turn, so that what all of them read at one time lies together.
class BandWriter {
 public:
  BandWriter(Lowering& lowering, const BandLaunch& launch, Team& team, const Copy& part)
      : lowering_(lowering),
        terms_(lowering.terms()),
        limits_(lowering.graph().limits),
        launch_(launch),
        loop_{launch.nest.layout.loop, &team},
        part_(part),
        rows_(terms_.points(launch.rows)),
        parts_(launch.nest.layout.tiling.axes[0]->extent) {}

  void write(std::span<const Step> steps) {
    for (const Step& step : steps) {
      Copy& column = columns_.emplace_back(
          Copy{terms_.positions_at(step.position, launch_.nest.spread), terms_.both(part_.valid, step.valid)});
      column.axes.insert(part_.axes.begin(), part_.axes.end());
      for (const auto& [reduction, store] : launch_.totals)
        totals_.emplace_back(lowering_.code(), reduction, ir::Type{store.value->type, loop_.lanes},
                             BandLaunch::kMostRows, ir::Expr(), "column_");
    }
    const Term rounds = terms_.ceil_div(rows_, terms_.mul(parts_, loop_.unroll));
    const ScalarType type = limits_.index_type(rows_);
    lowering_.hoist(terms_of(stores_at(terms_, launch_.nest.stores, columns_)));
    loop_.team->enter_loop();
    lowering_.code().loop(
        "round", lowering_.value_as(type, terms_.number(0)), lowering_.value_as(type, rounds), 1,
        [&](ir::Expr position) {
          const Lowering::Scope scope(lowering_);
          const Term round = limits_.chunk_axis("round", rounds, 1);
          lowering_.place(round, position);
          write_round(round);
        },
        1);
    store_totals();
  }

 private:
  void write_round(Term round) {
    std::vector<Copy> points;
    std::vector<Term> operands;
    for (int n = 0; n < loop_.unroll; ++n) {
      const Term position =
          terms_.add(terms_.mul(terms_.add(terms_.mul(round, loop_.unroll), n), parts_), part_.axes.begin()->second);
      const Term row = limits_.chunk_axis("row", rows_, 1);
      lowering_.place(row, lowering_.value_as(limits_.index_type(rows_), terms_.min(position, terms_.add(rows_, -1))));
      const Term is_inside = terms_.less(position, rows_);
      for (Copy point : columns_) {
        point.axes.merge(terms_.positions_at(row, launch_.rows));
        point.valid = terms_.both(point.valid, is_inside);
        for (const auto& [reduction, store] : launch_.totals)
          operands.push_back(terms_.where(is_inside, terms_.substitute(store.value, point.axes),
                                          terms_.identity(reduction, store.value->type)));
        points.push_back(std::move(point));
      }
    }
    const std::vector<Store> stores = stores_at(terms_, launch_.nest.stores, points);
    run_reductions(lowering_, joined(terms_of(stores), operands), loop_);
    const std::vector<ir::Expr> values = lowering_.values(operands);
    for (std::size_t n = 0; n < values.size(); ++n)
      totals_[n % totals_.size()].add(
          {values[n]->type.lanes < loop_.lanes ? ir::broadcast(values[n], loop_.lanes) : values[n]});
    lowering_.store(stores);
  }

  void store_totals() {
    std::vector<Store> stores;
    for (const Copy& column : columns_) {
      for (auto [reduction, store] : launch_.totals) {
        store.value = terms_.variable("total", store.value->type, loop_.lanes > 1 ? terms_.lane(loop_.lanes) : nullptr);
        lowering_.bind(store.value, totals_[stores.size()].result().value);
        stores.push_back(stores_at(terms_, {store}, {&column, 1})[0]);
      }
    }
    lowering_.store(stores);
  }

  Lowering& lowering_;
  Terms& terms_;
  IndexLimits& limits_;
  const BandLaunch& launch_;
  TeamLoop loop_;
  const Copy& part_;
  Term rows_;
  Term parts_;
  std::vector<Copy> columns_;
  std::vector<Accumulator> totals_;  ///< For each of those, one for each of the launch's.
};

}  // namespace

void emit(Lowering& lowering, const BandLaunch& launch) {
  const NestLayout& layout = launch.nest.layout;
  Team team(lowering, layout.team, true);
  for_each_item(lowering, layout.tiling, team.slot(), true, [&](std::span<const Copy> parts) {
    sweep(lowering, {layout.loop, &team}, lowering.terms().points(launch.nest.spread), "column", true,
          [&](std::span<const Step> steps, ir::Expr) { BandWriter(lowering, launch, team, parts[0]).write(steps); });
  });
}

}  // namespace lanecast::schedule
