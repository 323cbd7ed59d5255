#include "schedule/explain.h"

#include <algorithm>
#include <array>

#include "program/expand.h"
#include "schedule/choose/chooser.h"
#include "schedule/terms/typical.h"
#include "support/fail.h"

namespace lanecast::schedule {
namespace {

std::string kind_of(const ChosenLaunch& launch) {
  const auto* nest = std::get_if<NestLaunch>(&launch.work);
  if (!nest)
    return std::array{"",     "scatter", "product", "stream", "recurrence", "loop",
                      "sort", "setup",   "stencil", "band",   "scan"}[launch.work.index()];
  const std::vector<Term> roots = terms_of(nest->stores);
  if (std::ranges::any_of(roots, &TermNode::has_loop)) return "loop";
  if (std::ranges::any_of(roots, &TermNode::has_scan)) return "scan";
  return std::ranges::any_of(roots, &TermNode::has_reduction) ? "reduction" : "map";
}

std::vector<std::string> statements_of(const Graph& graph, const Group& group) {
  std::vector<std::string> names;
  for (const StageId id : std::set(group.computed.begin(), group.computed.end())) {
    if (std::ranges::count(names, graph.stages[id].name) == 0) names.push_back(graph.stages[id].name);
  }
  return names;
}

/// A resident loop is one launch for all the steps of a stretch, and holds all the loop's statements.
void count_steps(const Schedule& schedule, const ChosenLaunch& chosen, const std::function<std::int64_t(Term)>& value,
                 Explanation::Launch& launch) {
  const Graph& graph = *schedule.graph;
  const int own = schedule.groups[chosen.group].step_loop;
  const auto repeat = [&](Term count) {
    if (__builtin_mul_overflow(launch.steps, value(count), &launch.steps)) launch.steps = INT64_MAX;
  };
  if (chosen.rounds) repeat(chosen.rounds);
  for (int id = own; id >= 0; id = graph.loops[id].outer) {
    const StepLoop& loop = graph.loops[id];
    if (!loop.is_resident) repeat(loop.steps);
    launch.may_stop_early = launch.may_stop_early || (loop.progress && (!loop.is_resident || chosen.rounds));
  }
  if (own < 0 || !graph.loops[own].is_resident) return;
  Group all;
  for (const Group& group : schedule.groups) {
    if (group.step_loop == own) all.computed.insert(all.computed.end(), group.computed.begin(), group.computed.end());
  }
  launch.statements = statements_of(graph, all);
}

Explanation describe(const Schedule& schedule, const Machine& machine, std::span<const std::int64_t> sizes) {
  Graph& graph = *schedule.graph;
  const auto value = [&](Term term) { return to_size_expr(term).evaluate(sizes); };
  Explanation explanation;
  std::map<StageId, std::pair<std::size_t, std::size_t>> lives;  // Of scratch, in launches.
  for (const ChosenLaunch& chosen : schedule.launches) {
    const Group& group = schedule.groups[chosen.group];
    const std::int64_t slabs = group.loop ? value(group.steps) : 1;
    if (slabs == 0 || value(chosen.workgroups) == 0) continue;
    // The estimate is for typical sizes. Only what it spends on memory grows with the bytes.
    const double work = chosen.seconds - Machine::kLaunchSeconds;
    const double usual_bytes = std::max(typical(chosen.bytes), 1.0);
    const double moving = std::min(work, machine.seconds_to_move(usual_bytes));
    const double usual_operations = std::max(typical(chosen.operations), 1.0);
    const double seconds =
        Machine::kLaunchSeconds + std::max(work * (static_cast<double>(value(chosen.operations)) / usual_operations),
                                           moving * (static_cast<double>(value(chosen.bytes)) / usual_bytes));
    Explanation::Launch launch = {chosen.name,
                                  kind_of(chosen),
                                  statements_of(graph, group),
                                  {},
                                  value(chosen.workgroups),
                                  chosen.threads,
                                  slabs,
                                  (to_size_expr(chosen.bytes) * slabs).evaluate(sizes),
                                  (to_size_expr(chosen.operations) * slabs).evaluate(sizes),
                                  seconds * static_cast<double>(slabs),
                                  chosen.matrix_passes,
                                  chosen.note};
    count_steps(schedule, chosen, value, launch);
    if (launch.steps == 0) continue;
    for (const StageId id : chosen.writes) {
      const Stage& stage = graph.stages[id];
      std::vector<std::int64_t> shape;
      for (Term extent : stage.shape) shape.push_back(value(extent));
      const std::int64_t bytes = value(graph.bytes_of(id));
      if (bytes > 0)
        launch.stores.push_back({stage.name, stage.type, shape, bytes, graph.stages[graph.owner_of(id)].is_output()});
    }
    const std::size_t place = explanation.launches.size();
    for (const auto* stages : {&chosen.reads, &chosen.writes}) {
      for (const StageId id : *stages) {
        const auto note_use = [&](StageId used) { lives.try_emplace(used, place, place).first->second.second = place; };
        if (!graph.stages[graph.owner_of(id)].home) note_use(graph.owner_of(id));
        for (std::optional<StageId> host = id; host; host = graph.stages[*host].host) {
          if (graph.stages[*host].spare) note_use(*graph.stages[*host].spare);
        }
      }
    }
    explanation.seconds += launch.seconds * static_cast<double>(launch.may_stop_early ? 1 : launch.steps);
    explanation.launches.push_back(std::move(launch));
  }
  std::vector<std::int64_t> change(explanation.launches.size() + 1);
  for (const auto& [id, life] : lives) {
    change[life.first] += value(graph.bytes_of(id));
    change[life.second + 1] -= value(graph.bytes_of(id));
  }
  std::int64_t in_use = 0;
  for (const std::int64_t bytes : change)
    explanation.scratch_bytes = std::max(explanation.scratch_bytes, in_use += bytes);
  return explanation;
}

}  // namespace

Explanation explain(const frontend::Program& written, const Target& target, const Options& options,
                    std::span<const std::optional<std::int64_t>> sizes) {
  const frontend::Program program = frontend::expand_forms(written, Machine{target}.sort_tile_bytes());
  const std::vector<std::string>& names = program.signature.sizes;
  std::vector<std::int64_t> values;
  for (std::size_t n = 0; n < names.size(); ++n) {
    const auto guess = static_cast<std::int64_t>(guess_size(program, static_cast<int>(n)));
    values.push_back(n < sizes.size() && sizes[n] ? *sizes[n] : round_up(guess, 16));
  }
  std::vector<std::string> faults;
  for (const Assumptions& assumptions : variants_for(program, target, options.plain)) {
    const Schedule schedule = choose_schedule(program, target, options, assumptions, faults);
    if (schedule.graph->limits.condition().evaluate(values) == 0) continue;
    Explanation explanation = describe(schedule, {target, options.plain}, values);
    explanation.kernel = program.signature.name;
    explanation.target = target.name;
    for (std::size_t n = 0; n < names.size(); ++n) explanation.sizes[names[n]] = values[n];
    return explanation;
  }
  fail(ErrorKind::Data, "the sizes are too large for '{}' on {}", program.signature.name, target.name);
}

}  // namespace lanecast::schedule
