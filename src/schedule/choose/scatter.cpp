#include <algorithm>
#include <cmath>

#include "schedule/choose/layout_builder.h"
#include "schedule/graph/cost.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

/// With this many copies of a sum side by side, no two threads of a subgroup meet in one bank of shared memory.
constexpr std::int64_t kMostReplicas = 32;
/// So many `f32` terms, added in any order, are off by at most 2.5e-4 of their magnitudes. The language allows 1e-3.
constexpr std::int64_t kMostTermsInTurn = 4096;
/// Handovers this deep serve 2^42 terms.
constexpr int kMostHandovers = 3;

/// The axes along which several updates may meet in one element.
std::vector<Term> colliding_axes(const Group& group) {
  std::vector<Term> axes = group.axes;
  const std::vector<Term>& subscripts = group.writes[0].subscripts;
  for (Term subscript : subscripts) {
    Term told = nullptr;  // The longest axis that this subscript alone tells apart.
    for (Term axis : subscript->axes) {
      const bool is_told = stride_of(subscript, axis).value_or(0) != 0 &&
                           std::ranges::count_if(subscripts, [&](Term other) { return depends_on(other, axis); }) == 1;
      if (is_told && (!told || typical(axis->extent) > typical(told->extent))) told = axis;
    }
    std::erase(axes, told);
  }
  return axes;
}

/// The copies of each sum that fit shared memory, or 0 if a workgroup's updates are too few to pay for them.
std::int64_t choose_replicas(Chooser& chooser, const Nest& nest, const Stage& stage) {
  const Target& target = chooser.target;
  const std::optional<std::int64_t> elements = constant_of(chooser.terms.product(stage.shape));
  const auto bytes = static_cast<std::int64_t>(size_of(stage.type));
  const bool can_add =
      bytes < 8 || target.shared_int64_atomics || chooser.machine.serial_threads() || !is_float(stage.type);
  if (chooser.machine.plain || !stage.scatter->accumulates || !elements || *elements == 0 || !can_add) return 0;
  const double room = std::min(static_cast<double>(target.shared_bytes), 32768.0) / static_cast<double>(bytes);
  const double affordable = typical_points(nest.axes) / target.compute_units / 8;
  const double fitting = (constant_of(chooser.terms.points(nest.axes)) ? std::min(room, affordable) : room) /
                         static_cast<double>(*elements);
  if (fitting < 1) return 0;
  const std::int64_t most = std::min<std::int64_t>(power_at_most(fitting), kMostReplicas);
  return chooser.choose("replicas", target.cpu ? 1 : most, {0, 1, std::max<std::int64_t>(most / 4, 1), most});
}

/// Gives a workgroup enough updates to pay for clearing and adding up its sums, while there are workgroups to spare,
/// but no more than `most_updates`.
void lengthen_workgroups(Chooser& chooser, Tiling& tiling, double sums, double most_updates) {
  const bool on_cpu = chooser.target.cpu;
  tiling.width = 0;
  tiling.rounds = 1;
  if (!on_cpu) {
    // Shared memory limits how many workgroups run at once, so each needs many threads.
    tiling.slots = std::min(chooser.machine.most_threads(), 512);
    tiling.repeat = std::max({tiling.repeat, 8 / tiling.lanes, 2});
  }
  const Term groups = ItemGrid(chooser.terms, tiling).workgroups;
  const double updates = tiling.slots * tiling.repeat * tiling.lanes * tiling.copies * typical_points(tiling.unrolled);
  const double spare = constant_of(groups) ? typical(groups) / chooser.target.compute_units / 2 : HUGE_VAL;
  const int most = power_at_most(std::min(most_updates / updates, 8192.0));
  const int wanted = power_at_most(std::min((on_cpu ? 256 : 16) * sums / updates, spare));
  tiling.rounds = chooser.choose("rounds", std::min(wanted, most), powers(2, std::min(most, 64)));
}

void add_scatter(Chooser& chooser, Nest nest, const std::vector<Term>& colliding, int handovers) {
  Graph& graph = chooser.graph;
  Terms& terms = chooser.terms;
  if (is_constant(terms.points(nest.axes), 0)) return;
  drop_single_axes(terms, nest);
  const Stage& stage = graph.stages[nest.stores[0].stage];
  ScatterLaunch scatter = {nest.stores[0], stage.scatter->accumulates, stage.scatter->combine};
  const bool drifts = scatter.accumulates && stage.type == ScalarType::F32;
  scatter.replicas = handovers == 0 && scatter.combine == Reduction::Sum ? choose_replicas(chooser, nest, stage) : 0;
  scatter.tiling = lay_out_map(chooser, nest, Traffic(chooser, nest)).tiling;
  scatter.position = terms.flatten(nest.axes, extents_of(nest.axes));
  // Lanes along the target would leave each atomic of a subgroup touching several times as many cache lines.
  const bool is_dense = !nest.axes.empty() && stride_of(scatter.store.offset, nest.axes.back()) == 1;
  if (scatter.accumulates && is_dense && !chooser.target.cpu) scatter.tiling.lanes = 1;

  Term updates = terms.points(nest.axes);
  Term meeting = terms.points(colliding);
  if (scatter.replicas > 0) {
    const auto replicas = static_cast<double>(scatter.replicas);
    const bool is_spread = is_dense && !contains(colliding, nest.axes.back());
    const double apart = is_spread ? static_cast<double>(std::max<WideInt>(nest.axes.back()->extent->low, 1)) : 1;
    lengthen_workgroups(chooser, scatter.tiling, typical_product(stage.shape) * replicas,
                        drifts ? kMostTermsInTurn * replicas * apart : HUGE_VAL);
    meeting = ItemGrid(terms, scatter.tiling).workgroups;
    updates = terms.mul(meeting, terms.product(stage.shape));
  }
  if (drifts && meeting->high > kMostTermsInTurn && handovers < kMostHandovers) {
    const Term wanted = terms.where(terms.less(terms.number(kMostTermsInTurn), meeting),
                                    terms.floor_div(updates, Handover::kPeriod), terms.number(0));
    const Term count = graph.limits.as_one_size("handovers", wanted, updates, Handover::kPeriod);
    scatter.position_type = graph.limits.index_type(updates);
    scatter.handover = {
        count, graph.add_scratch(chooser.name + "_taken", stage.type, {count}),
        graph.add_scratch(chooser.name + "_places", graph.limits.index_type(terms.product(stage.shape)), {count})};
  }

  const Work work = work_of(terms, {nest.axes}, terms_of(nest.stores));
  chooser.add({scatter, nest.role, ItemGrid(terms, scatter.tiling).workgroups, scatter.tiling.slots, work.operations,
               chooser.machine.seconds_to_run(work.instructions)},
              nest.stores);
  if (!scatter.handover) return;
  const auto [count, amounts, places] = *scatter.handover;
  chooser.launches.back().writes.insert(chooser.launches.back().writes.end(), {amounts, places});
  const Term taken = terms.axis("taken", count);
  const auto load = [&](StageId id) { return terms.load(id, graph.stages[id].type, taken, terms.truth(true)); };
  const Term amount = load(amounts);
  const Store back = {scatter.store.stage, terms.cast(ScalarType::I64, load(places)),
                      terms.test(Op::NotEqual, {amount, terms.real(stage.type, 0)}), amount};
  add_scatter(chooser, {nest.role.empty() ? "rest" : nest.role + "_rest", {taken}, {back}}, {taken}, handovers + 1);
}

}  // namespace

void choose_scatter(Chooser& chooser, const Group& group) {
  add_scatter(chooser, nest_of(chooser.graph, group), colliding_axes(group), 0);
}

}  // namespace lanecast::schedule
