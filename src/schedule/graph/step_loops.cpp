#include "schedule/graph/step_loops.h"

#include <algorithm>
#include <utility>

#include "schedule/graph/cost.h"

namespace lanecast::schedule {
namespace {

/// One workgroup gets through a group of so many instructions in about the time of a launch.
constexpr double kMostResidentInstructions = 100'000;
constexpr std::size_t kMostResidentGroups = 32;

std::vector<Term> axes_over(Terms& terms, const std::vector<Term>& shape) {
  std::vector<Term> axes;
  for (Term extent : shape) axes.push_back(terms.axis("i", extent));
  return axes;
}

Group copy_group(Graph& graph, StageId from, StageId to, int step_loop) {
  const std::vector<Term> axes = axes_over(graph.terms, graph.stages[to].shape);
  return {.root = to,
          .axes = axes,
          .writes = {{to, axes, graph.terms.read(from, graph.stages[to].type, axes)}},
          .step_loop = step_loop};
}

bool suits_one_workgroup(Graph& graph, int loop, std::span<const Group> groups) {
  double instructions = 0;
  for (const Group& group : groups) {
    const Stage& root = graph.stages[group.root];
    if (group.step_loop != loop || group.loop || group.pattern == Pattern::Stream ||
        group.pattern == Pattern::Recurrence || (root.scatter && root.scatter->accumulates))
      return false;
    const std::vector<Term> roots = terms_of(group.writes);
    if (std::ranges::count(find_all(roots, Kind::Scan), Reduction::Sort, &TermNode::reduction) > 0) return false;
    for (Term reduce : find_all(roots, Kind::Reduce)) {
      if (std::ranges::any_of(reduce->bound, &TermNode::is_bounded_by_data)) return false;
    }
    const Work work = work_of(graph.terms, {.inner = group.axes}, roots);
    if (!constant_of(work.operations)) return false;
    instructions += work.instructions;
  }
  return groups.size() <= kMostResidentGroups &&
         instructions <= kMostResidentInstructions * static_cast<double>(groups.size());
}

/// A resident loop copies each next value to its state. Any other may stop with a state in its spare buffer.
std::vector<Group> closing_groups(Graph& graph, int id) {
  Terms& terms = graph.terms;
  const StepLoop& loop = graph.loops[id];
  std::vector<Group> groups;
  for (const StageId next : graph.order) {
    if (graph.stages[next].role != Role::Next) continue;
    const StageId own = *graph.stages[next].host;
    Stage& state = graph.stages[own];
    if (state.step_loop != id || !state.spare) continue;
    if (loop.is_resident) {
      state.spare.reset();
      graph.stages[next].host.reset();
      graph.stages[next].role = Role::None;
      groups.push_back(copy_group(graph, next, own, id));
    } else if (loop.progress && state.host) {
      const Term taken = graph.address(terms.read(*loop.progress, ScalarType::I64, {}));
      groups.emplace_back(copy_group(graph, *state.spare, *state.host, loop.outer)).guard =
          terms.less(terms.number(0), terms.binary(Op::BitAnd, taken, terms.number(1)));
    }
  }
  return groups;
}

void add_guards(Graph& graph, std::vector<Group>& groups) {
  Terms& terms = graph.terms;
  std::vector<bool> is_in_body(graph.loops.size());
  for (Group& group : groups) {
    for (int id = group.step_loop; id >= 0; id = graph.loops[id].outer) {
      const StepLoop& loop = graph.loops[id];
      if (!loop.progress || loop.is_resident) continue;
      const Term begun = graph.address(terms.read(*loop.progress, ScalarType::I64, {}));
      const Term goes_on = is_in_body[id] ? terms.less(loop.step, begun) : terms.test(Op::Equal, {loop.step, begun});
      group.guard = group.guard ? terms.both(goes_on, group.guard) : goes_on;
    }
    if (sets_progress(graph, group)) is_in_body[group.step_loop] = true;
  }
}

}  // namespace

void LoopBuilder::add_loop(int id, int outer, std::string name, Term steps, bool may_stop_early) {
  Terms& terms = graph_.terms;
  graph_.loops.resize(std::max<std::size_t>(graph_.loops.size(), id + 1));
  graph_.loops[id] = {outer, outer < 0 ? 0 : graph_.loops[outer].depth + 1,
                      terms.step(name, graph_.step_inside(outer), steps), steps};
  if (!may_stop_early) return;
  graph_.loops[id].progress =
      add_start({.name = std::move(name) + "_count", .type = ScalarType::I64, .step_loop = id}, terms.number(0), {});
}

StageId LoopBuilder::add_start(Stage state, Term value, std::vector<Term> axes) {
  Stage start = {state.name, state.type, state.shape, std::move(axes), value};
  start.is_kept = true;
  start.statement = state.statement;
  start.step_loop = graph_.loops[state.step_loop].outer;
  start.role = Role::Start;
  state.role = Role::State;
  const StageId first = graph_.add_stage(std::move(start));
  const StageId id = graph_.add_stage(std::move(state));
  graph_.stages[first].host = id;
  return id;
}

StageId LoopBuilder::add_state(Stage state, StageId initial) {
  const std::vector<Term> axes = axes_over(graph_.terms, state.shape);
  const Term value = graph_.terms.cast(state.type, graph_.terms.read(initial, graph_.stages[initial].type, axes));
  state.spare = graph_.add_scratch(state.name, state.type, state.shape);
  return add_start(std::move(state), value, axes);
}

void LoopBuilder::set_next(StageId state, StageId next) {
  graph_.stages[next].role = Role::Next;
  graph_.stages[next].host = state;
  graph_.stages[next].is_kept = true;
}

void LoopBuilder::set_last(StageId state, StageId last) {
  graph_.stages[last].role = Role::Last;
  graph_.stages[state].host = last;
}

void LoopBuilder::set_condition(StageId condition) {
  Terms& terms = graph_.terms;
  const int id = graph_.stages[condition].step_loop;
  const StepLoop& loop = graph_.loops[id];
  const Term goes_on = terms.read(condition, ScalarType::Bool, {});
  set_next(*loop.progress, graph_.add_stage({.name = graph_.stages[*loop.progress].name,
                                             .type = ScalarType::I64,
                                             .value = terms.where(goes_on, terms.add(loop.step, 1), loop.step),
                                             .step_loop = id}));
}

bool starts_where_it_ends(const Graph& graph, StageId state) {
  const StepLoop& loop = graph.loops[graph.stages[state].step_loop];
  return !graph.stages[state].spare || loop.progress || constant_of(loop.steps).value_or(1) % 2 == 0;
}

bool sets_progress(const Graph& graph, const Group& group) {
  const std::optional<StageId> progress = group.step_loop < 0 ? std::nullopt : graph.loops[group.step_loop].progress;
  return progress && graph.stages[group.root].host == progress;
}

void finish_loops(Graph& graph, const Machine& machine, std::vector<Group>& groups) {
  for (auto id = static_cast<int>(graph.loops.size()); id-- > 0;) {
    const auto is_inside = [&](const Group& group) { return graph.lies_in(group.step_loop, id); };
    const auto first = std::ranges::find_if(groups, is_inside);
    const auto end = std::find_if_not(first, groups.end(), is_inside);
    graph.loops[id].is_resident = !machine.plain && first != end && suits_one_workgroup(graph, id, {first, end});
    const std::vector<Group> closing = closing_groups(graph, id);
    groups.insert(end, closing.begin(), closing.end());
  }
  add_guards(graph, groups);
}

}  // namespace lanecast::schedule
