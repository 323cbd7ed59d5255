#include "schedule/schedule.h"

#include <algorithm>

#include "program/expand.h"
#include "schedule/choose/chooser.h"
#include "schedule/emit/emit.h"

namespace lanecast::schedule {
namespace {

/// An output is an update of its input only if it is one in every variant.
void keep_common_updates(Plan& plan, const std::vector<std::map<int, int>>& updates) {
  for (int output = 0; output < std::ssize(plan.signature.outputs); ++output) {
    const auto lacks_it = [&](const std::map<int, int>& own) { return !own.contains(output); };
    const bool is_update = std::ranges::none_of(updates, lacks_it);
    plan.signature.outputs[output].in_place_of = is_update ? std::optional(updates[0].at(output)) : std::nullopt;
    for (Variant& variant : plan.variants) {
      for (Launch& launch : variant.launches) {
        if (!is_update && launch.initialises_output == output) launch.initialises_output.reset();
      }
    }
  }
}

}  // namespace

Scheduled schedule(const frontend::Program& written, const Target& target, const Options& options) {
  const frontend::Program program = frontend::expand_forms(written, Machine{target}.sort_tile_bytes());
  Scheduled result;
  Plan& plan = result.module.plan;
  result.module.source = program.source;
  plan.signature = program.signature;
  std::vector<std::map<int, int>> updates;
  for (const Assumptions& assumptions : variants_for(program, target, options.plain)) {
    const Schedule chosen = choose_schedule(program, target, options, assumptions, plan.faults);
    // Knobs of later variants would set the first one's too, where its cost model has already spoken.
    if (plan.variants.empty()) result.knobs = chosen.knobs;
    plan.variants.push_back(emit_variant(chosen, {target, options.plain}, result.module));
    updates.push_back(chosen.updates);
  }
  keep_common_updates(plan, updates);
  return result;
}

}  // namespace lanecast::schedule
