#include "schedule/schedule.h"

#include <algorithm>

#include "schedule/contraction/contraction.h"
#include "schedule/fusion.h"
#include "schedule/nest.h"
#include "schedule/scan.h"
#include "schedule/scatter.h"
#include "schedule/single_pass.h"

namespace lanecast::schedule {
namespace {

void schedule_group(Planner& planner, const Group& group) {
  planner.start_group(group.name);
  switch (group.pattern) {
    case Pattern::Scatter: schedule_scatter(planner, group); return;
    case Pattern::Scan: schedule_scan(planner, address(planner.graph(), group)); return;
    case Pattern::Contraction:
    case Pattern::Streamed:
      if (schedule_contraction(planner, group)) return;
      [[fallthrough]];
    case Pattern::Nest: schedule_nest(planner, address(planner.graph(), group));
  }
}

/// An update is in place only if nothing but its own copy reads the earlier values.
void keep_safe_updates(Plan& plan) {
  for (int output = 0; output < std::ssize(plan.signature.outputs); ++output) {
    std::optional<int>& input = plan.signature.outputs[output].in_place_of;
    if (!input) continue;
    const BufferRef before = {BufferRef::Kind::Input, *input};
    std::vector<Launch*> copies;
    for (Variant& variant : plan.variants) {
      for (Launch& launch : variant.launches) {
        if (launch.initialises_output == output) {
          copies.push_back(&launch);
        } else if (std::find(launch.buffers.begin(), launch.buffers.end(), before) != launch.buffers.end()) {
          input.reset();
        }
      }
    }
    for (Launch* copy : copies) {
      if (!input) copy->initialises_output.reset();
    }
  }
}

}  // namespace

Scheduled schedule(const frontend::Program& program, const Target& target, const Options& options) {
  Scheduled result;
  Plan& plan = result.module.plan;
  result.module.source = program.source;
  plan.signature = program.signature;
  for (const Assumptions& assumptions : variants_for(program, target, options.plain)) {
    Planner planner(program, target, options, assumptions, result);
    merge_passes(planner);
    for (const Group& group : fuse(planner)) schedule_group(planner, group);
    plan.variants.push_back(planner.take_variant());
  }
  keep_safe_updates(plan);
  return result;
}

}  // namespace lanecast::schedule
