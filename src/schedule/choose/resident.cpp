// A small loop over tensors in one launch. Each group is laid out as for a device of one compute unit, and the one
// workgroup takes that launch's workgroups in turn.

#include <algorithm>

#include "schedule/choose/nest.h"
#include "schedule/graph/step_loops.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

/// A part takes a few microseconds, so a launch of this many lasts about a tenth of a second.
constexpr std::int64_t kMostPartsInOneLaunch = 32768;
/// What each thread's wait at the end of a part is worth.
constexpr std::int64_t kBarrierOperations = 64;

/// The most rounds that one thread's loops make in a part.
double loop_rounds(const ResidentLaunch::Part& part) {
  const std::vector<Term>& spread = part.nest.spread;
  const NestLayout& layout = part.nest.layout;
  const std::vector<Term> axes = joined(joined(layout.tiling.axes, layout.tiling.unrolled), spread);
  const double shared = spread.empty() ? 0 : typical_points(spread) / layout.team + 2;
  double each = shared;
  walk(terms_of(part.nest.stores), [&](Term term) {
    if (term->kind != Kind::Reduce && term->kind != Kind::Loop) return term->has_reduction;
    double rounds = 1;
    for (Term axis : term->bound) rounds *= axis->kind == Kind::Axis ? static_cast<double>(axis->high + 1) : 1;
    const bool is_shared = term->kind == Kind::Reduce && is_subset(term->axes, layout.tiling.axes);
    rounds = rounds / (is_shared ? layout.team : 1) + 3;
    for (Term axis : term->axes) rounds *= contains(axes, axis) ? 1 : typical(axis->extent);
    each += rounds * (depends_on(term, spread) ? shared * layout.loop.unroll : 1);
    return true;
  });
  const Tiling& tiling = layout.tiling;
  const double copies = tiling.repeat * tiling.copies * typical_points(tiling.unrolled);
  const auto items = static_cast<double>(part.workgroups * tiling.rounds);
  return items * (each * copies + (items > 1 ? 2 : 0)) + (tiling.lanes > 1 ? 2 : 0);
}

}  // namespace

void choose_resident_loop(Chooser& chooser, std::span<const Group> groups) {
  Graph& graph = chooser.graph;
  Terms& terms = chooser.terms;
  const int threads =
      chooser.machine.serial_threads() ? 1 : std::min(chooser.target.cpu ? 64 : 256, chooser.machine.most_threads());
  Target unit = chooser.target;
  unit.compute_units = 1;
  unit.max_workgroup_threads = threads;
  const Machine one_unit = {unit};
  const Choices defaults;

  ResidentLaunch work = {graph.loops[groups[0].step_loop]};
  std::vector<Store> stores;
  Term operations = terms.number(0);
  double rounds = 1;
  for (const Group& group : groups) {
    Chooser alone(graph, one_unit, defaults, chooser.name);
    Nest nest = nest_of(graph, group);
    nest.may_split = false;
    (group.pattern == Pattern::Scan ? choose_scan : choose_nest)(alone, nest);
    for (ChosenLaunch& launch : alone.launches) {
      NestLaunch& part = std::get<NestLaunch>(launch.work);
      part.layout.tiling.slots = threads / part.layout.team;
      part.layout.tiling.width = 0;
      stores.insert(stores.end(), part.stores.begin(), part.stores.end());
      const std::int64_t workgroups = constant_of(ItemGrid(terms, part.layout.tiling).workgroups).value();
      work.parts.push_back({std::move(part), workgroups, sets_progress(graph, group)});
      operations = terms.add(operations, terms.add(launch.operations, threads * kBarrierOperations));
      rounds += loop_rounds(work.parts.back());
    }
  }
  if (work.parts.empty()) return;

  std::int64_t stretch = kMostPartsInOneLaunch / std::ssize(work.parts);
  if (const std::int64_t limit = chooser.target.quirks.loop_iteration_limit; limit > 0)
    stretch =
        std::clamp<std::int64_t>(static_cast<std::int64_t>(0.75 * static_cast<double>(limit) / rounds), 1, stretch);
  const Term steps = work.loop.steps;
  const Term launches = steps->high <= stretch ? nullptr : terms.ceil_div(steps, stretch);
  work.first = !launches ? terms.number(0)
                         : terms.mul(terms.step("stretch", graph.step_inside(work.loop.outer), launches), stretch);
  work.count = launches ? terms.min(terms.number(stretch), terms.sub(steps, work.first)) : steps;
  const Term most = terms.min(steps, terms.number(stretch));
  const double seconds = typical(most) * static_cast<double>(work.parts.size()) * Machine::kLaunchSeconds / 4;
  chooser.add({std::move(work), "loop", terms.number(1), threads, terms.mul(operations, most), seconds}, stores);
  chooser.launches.back().rounds = launches;
}

}  // namespace lanecast::schedule
