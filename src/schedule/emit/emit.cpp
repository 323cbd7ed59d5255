#include "schedule/emit/emit.h"

#include <algorithm>

#include "schedule/emit/lowering.h"
#include "schedule/graph/step_loops.h"

namespace lanecast::schedule {
namespace {

/// A loop over launches. Neighbouring launches with the same `kind` and `number` share it.
struct Around {
  enum class Kind : std::uint8_t { Steps, Slabs, Own };
  Kind kind = Kind::Steps;
  std::size_t number = 0;
  Term count = nullptr;
  std::optional<StageId> progress = {};

  bool operator==(const Around&) const = default;
};

/// Outermost first.
std::vector<Around> loops_around(const Schedule& schedule, std::size_t launch) {
  const ChosenLaunch& chosen = schedule.launches[launch];
  const Group& group = schedule.groups[chosen.group];
  const auto* resident = std::get_if<ResidentLaunch>(&chosen.work);
  std::vector<Around> loops;
  for (int id = resident ? resident->loop.outer : group.step_loop; id >= 0; id = schedule.graph->loops[id].outer) {
    const StepLoop& loop = schedule.graph->loops[id];
    loops.insert(loops.begin(), {Around::Kind::Steps, static_cast<std::size_t>(id), loop.steps, loop.progress});
  }
  if (group.loop) loops.push_back({Around::Kind::Slabs, static_cast<std::size_t>(*group.loop), group.steps});
  if (chosen.rounds)
    loops.push_back({Around::Kind::Own, launch, chosen.rounds, resident ? resident->loop.progress : std::nullopt});
  return loops;
}

void write_launch(VariantWriter& writer, const ChosenLaunch& chosen) {
  const Group& group = writer.schedule.groups[chosen.group];
  LaunchWriter launch(writer, chosen);
  Lowering lowering(launch);
  ir::Expr runs = ir::boolean(launch.pool(), true);
  for (Term guard : {group.guard, chosen.guard}) {
    if (guard) runs = launch.code().let("runs", ir::both(runs, lowering.value(guard)));
  }
  // The launch that counts a loop's steps has read the count.
  if (group.guard && sets_progress(launch.graph(), group) && chosen.threads > 1) launch.code().add({ir::Barrier{true}});
  launch.code().when(runs, [&] {
    const Lowering::Scope scope(lowering);
    std::visit([&](const auto& work) { emit(lowering, work); }, chosen.work);
  });
  launch.finish();
  if (group.is_update) {
    const Graph& graph = *writer.schedule.graph;
    writer.variant.launches.back().initialises_output = graph.stages[graph.owner_of(group.root)].home->index;
  }
}

}  // namespace

Variant emit_variant(const Schedule& schedule, const Machine& machine, ir::Module& module) {
  VariantWriter writer = {schedule, machine, module};
  Variant& variant = writer.variant;
  std::vector<Around> open;
  std::vector<std::size_t> places;  // Of those, among the variant's loops.
  for (std::size_t n = 0; n < schedule.launches.size(); ++n) {
    const std::vector<Around> wanted = loops_around(schedule, n);
    places.resize(std::ranges::mismatch(open, wanted).in1 - open.begin());
    open = wanted;
    while (places.size() < open.size()) {
      const Around& loop = open[places.size()];
      places.push_back(variant.loops.size());
      variant.loops.push_back({static_cast<int>(variant.launches.size()), 0, to_size_expr(loop.count)});
      if (loop.progress) variant.loops.back().progress = writer.homes_of(*loop.progress).front().buffer.index;
    }
    write_launch(writer, schedule.launches[n]);
    for (const std::size_t place : places) variant.loops[place].end = static_cast<int>(variant.launches.size());
  }
  variant.aliases = schedule.aliases;
  variant.condition = schedule.graph->limits.condition();
  return std::move(variant);
}

}  // namespace lanecast::schedule
