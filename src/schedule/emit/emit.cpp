#include "schedule/emit/emit.h"

#include "schedule/emit/lowering.h"

namespace lanecast::schedule {

Variant emit_variant(const Schedule& schedule, const Machine& machine, ir::Module& module) {
  VariantWriter writer = {schedule, machine, module};
  Variant& variant = writer.variant;
  std::optional<int> open_loop;
  for (const ChosenLaunch& chosen : schedule.launches) {
    const Group& group = schedule.groups[chosen.group];
    const auto place = static_cast<int>(variant.launches.size());
    if (group.loop && group.loop != open_loop) variant.loops.push_back({place, place, to_size_expr(group.steps)});
    if (group.loop) variant.loops.back().end = place + 1;
    open_loop = group.loop;

    LaunchWriter launch(writer, chosen);
    Lowering lowering(launch);
    std::visit([&](const auto& work) { emit(lowering, work); }, chosen.work);
    launch.finish();
    if (!group.is_start) continue;
    const BufferRef home = writer.home_of(group.root);
    if (home.kind == BufferRef::Kind::Output && schedule.updates.contains(home.index))
      variant.launches.back().initialises_output = home.index;
  }
  variant.aliases = schedule.aliases;
  variant.condition = schedule.graph->limits.condition();
  return std::move(variant);
}

}  // namespace lanecast::schedule
