// The order of the work for one variant:
//
//   build       the program as stages
//   normalise   one form for the spellings of a reduction, and one pass for a row's statistics
//   group       what is stored, and what is computed where it is read
//   twins       products that share an operand, and streams that share scores
//   in place    scatters work in the buffers that they start from
//   slabs       loops over tables that are too large to keep
//   loops       which loops over tensors stay in one launch, and what stops the others
//   stencils    maps that are made in the tiles of the map that reads them
//   bands       reductions down columns that share a read with the work along rows
//   choose      each group's launches
//
// Nothing is emitted meanwhile, so a grouping that turns out not to work is simply made again without the mistake.

#include <fmt/core.h>

#include <algorithm>

#include "schedule/choose/nest.h"
#include "schedule/choose/twins.h"
#include "schedule/graph/bands.h"
#include "schedule/graph/grouping.h"
#include "schedule/graph/in_place.h"
#include "schedule/graph/recurrence_readers.h"
#include "schedule/graph/rewrites.h"
#include "schedule/graph/slabs.h"
#include "schedule/graph/stencils.h"
#include "schedule/graph/step_loops.h"

namespace lanecast::schedule {
namespace {

/// Gives false for a stream that no tiles take.
bool choose_group(Chooser& chooser, const Group& group) {
  if (group.pattern == Pattern::Stream) return choose_stream(chooser, group);
  if (group.pattern == Pattern::Scatter) {
    choose_scatter(chooser, group);
  } else if (group.pattern == Pattern::Recurrence) {
    choose_recurrence(chooser, group);
  } else if (!group.tiled_maps.empty()) {
    choose_stencil(chooser, group);
  } else if (group.pattern == Pattern::Scan) {
    choose_scan(chooser, nest_of(chooser.graph, group));
  } else if (group.pattern == Pattern::Nest || !choose_product(chooser, group)) {
    choose_nest(chooser, nest_of(chooser.graph, group));
    for (ChosenLaunch& launch : chooser.launches) {
      if (group.pattern != Pattern::Product) continue;
      launch.matrix_passes = 0;
      launch.note =
          "it runs without tiles, which need operands that each follow only the rows or only the columns, and "
          "sizes from 1 to about 2^31";
    }
  }
  return true;
}

/// Notes the temporaries that no buffer can hold and that can be computed where they are read.
void note_oversized(Schedule& schedule, const Target& target, GroupingRules& rules) {
  for (const Group& group : schedule.groups) {
    for (const Write& write : group.writes) {
      const Stage& stage = schedule.graph->stages[write.stage];
      if (!stage.home && (stage.is_map() || stage.is_reduction()) &&
          schedule.graph->bytes_of(write.stage)->low > target.max_buffer_bytes)
        rules.never_stored.insert(write.stage);
    }
  }
}

}  // namespace

Schedule choose_schedule(const frontend::Program& program, const Target& target, const Options& options,
                         const Assumptions& assumptions, std::vector<std::string>& faults) {
  const Machine machine = {target, options.plain};
  for (GroupingRules rules;;) {
    Schedule schedule = {std::make_unique<Graph>(program, assumptions, faults)};
    Graph& graph = *schedule.graph;
    if (!machine.plain) {
      normalise_reductions(graph, machine);
      merge_passes(graph, machine);
    }
    rules.stream_pays = [&](const Stream& stream, double share) {
      const Choices defaults;
      Chooser trial(graph, machine, defaults, "");
      return stream_pays(trial, stream, share);
    };
    schedule.groups = group_stages(graph, machine, rules);
    join_twins(graph, machine, schedule.groups);
    fuse_recurrences(graph, machine, schedule.groups);
    schedule.updates = scatter_in_place(graph, machine, schedule.groups);
    cut_into_slabs(graph, machine, schedule.groups);
    finish_loops(graph, machine, schedule.groups);
    share_trailing_states(graph, schedule.groups);
    fuse_stencils(graph, machine, schedule.groups);
    form_bands(graph, machine, schedule.groups);
    schedule.aliases = find_aliases(graph, schedule.groups);

    const std::size_t lessons = rules.never_stored.size() + rules.never_streamed.size();
    note_oversized(schedule, target, rules);
    std::unordered_map<std::string, int> names;
    for (std::size_t n = 0; n < schedule.groups.size(); ++n) {
      const Group& group = schedule.groups[n];
      const std::string& name = graph.stages[group.root].name;
      const int count = group.is_start ? names[name] + 1 : ++names[name];  // A start shares its scatter's name.
      Chooser chooser(graph, machine, options.choices, count == 1 ? name : fmt::format("{}{}", name, count));
      const auto rest = std::span(schedule.groups).subspan(n);
      const auto end_of_band = std::ranges::find(rest.subspan(1), false, &Group::is_in_band);
      if (!group.is_in_band && end_of_band != rest.begin() + 1) {
        choose_band(chooser, {rest.begin(), end_of_band});
      } else if (!is_resident(graph, group)) {
        if (!choose_group(chooser, group)) rules.never_streamed.insert(group.root);
      } else if (n == 0 || schedule.groups[n - 1].step_loop != group.step_loop) {
        const auto parts = std::ranges::count(schedule.groups, group.step_loop, &Group::step_loop);
        choose_resident_loop(chooser, rest.first(parts));
      }
      for (ChosenLaunch& launch : chooser.launches) schedule.launches.emplace_back(std::move(launch)).group = n;
      schedule.knobs.insert(schedule.knobs.end(), chooser.knobs.begin(), chooser.knobs.end());
    }
    if (rules.never_stored.size() + rules.never_streamed.size() == lessons) return schedule;
  }
}

}  // namespace lanecast::schedule
