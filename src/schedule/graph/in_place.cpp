#include "schedule/graph/in_place.h"

#include <algorithm>

#include "schedule/graph/slabs.h"
#include "schedule/graph/step_loops.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

bool reads_stage(const Group& group, StageId id) { return std::ranges::count(group.reads(), id, &TermNode::ref) > 0; }

/// Moves ahead of the start at `at` the later groups that read `source`, and a copy of what its scatter reads of it.
/// Gives the start's new place, or nothing if some reader must stay behind.
std::optional<std::size_t> read_beforehand(Graph& graph, std::vector<Group>& groups, std::size_t at, StageId source) {
  const auto place = [&](std::size_t n) { return groups.begin() + static_cast<std::ptrdiff_t>(n); };
  for (std::size_t n = at + 2; n < groups.size(); ++n) {
    if (!reads_stage(groups[n], source)) continue;
    const auto holds_it_back = [&](const Group& earlier) {
      const auto feeds_it = [&](const Write& write) {
        for (std::optional<StageId> id = write.stage; id; id = graph.stages[*id].host) {
          if (*id == groups[n].root || (reads_stage(groups[n], *id) && *id != source)) return true;
        }
        return false;
      };
      // A later scatter may work in place already.
      return std::ranges::any_of(earlier.writes, feeds_it) || overwrites(graph, groups[n], earlier);
    };
    if (groups[n].is_start || groups[n].step_loop != groups[at].step_loop ||
        std::any_of(place(at), place(n), holds_it_back))
      return std::nullopt;
    std::rotate(place(at++), place(n), place(n + 1));
  }
  Group& scatter = groups[at + 1];
  std::vector<Group> copies;
  TermMap copied;
  for (Term read : scatter.reads()) {
    if (read->ref != source) continue;
    if (!is_subset(read->axes, scatter.axes) ||
        typical_points(read->axes) > typical_product(graph.stages[source].shape))
      return std::nullopt;
    const StageId copy = graph.add_scratch(graph.stages[source].name + "_before", read->type, extents_of(read->axes));
    copies.push_back({copy, Pattern::Nest, read->axes, {{copy, read->axes, read}}});
    copies.back().step_loop = scatter.step_loop;
    copied[read] = graph.terms.read(copy, read->type, read->axes);
  }
  for (Term& subscript : scatter.writes[0].subscripts) subscript = graph.terms.replace(subscript, copied);
  scatter.writes[0].value = graph.terms.replace(scatter.writes[0].value, copied);
  groups.insert(place(at), copies.begin(), copies.end());
  return at + copies.size();
}

/// For a group that starts with a copy: it does no more than give an output or a state the result of a scatter
/// or a loop.
bool hands_on_result(const Graph& graph, const Group& group) {
  const Stage& to = graph.stages[group.writes[0].stage];
  const Stage& from = graph.stages[group.writes[0].value->ref];
  return group.writes.size() == 1 && !group.loop && (to.is_output() || to.role == Role::Next) && to.is_map() &&
         (from.scatter || from.role == Role::Last);
}

/// Each element goes to the same place in a buffer of the same size, though perhaps of another shape.
bool is_copy(Graph& graph, const Write& write) {
  if (write.value->kind != Kind::Read) return false;
  const std::vector<Term>& from = graph.stages[write.value->ref].shape;
  const std::vector<Term>& to = graph.stages[write.stage].shape;
  Terms& terms = graph.terms;
  return terms.product(from) == terms.product(to) &&
         terms.flatten(write.value->operands, from) == terms.flatten(write.subscripts, to);
}

/// Whether each thread, or each row's team, has read all that it needs of `input` before anything else writes there.
bool reads_before_writing(const Group& group, const Write& write, StageId input) {
  const std::vector<Term> roots = terms_of(group.writes);
  if (group.loop || group.pattern == Pattern::Scatter || group.pattern == Pattern::Stream ||
      group.pattern == Pattern::Recurrence || !group.tiled_maps.empty() || !is_subset(group.axes, write.subscripts))
    return false;
  // A thread past the end reads another's element again, perhaps after its update, and must not report that.
  for (Term check : find_all(roots, Kind::Checked)) {
    if (std::ranges::count(find_all(check->operands[1], Kind::Read), input, &TermNode::ref) > 0) return false;
  }
  const std::vector<Term> reductions = find_all(roots, Kind::Reduce);
  const std::vector<Term> rows = reductions.empty() ? group.axes : reductions[0]->axes;
  const auto is_of_row = [&](Term reduce) { return reduce->axes == rows && is_subset(rows, group.axes); };
  const bool walks_rows =
      group.pattern == Pattern::Nest && rows.size() < group.axes.size() && std::ranges::all_of(reductions, is_of_row);
  return std::ranges::all_of(group.reads(), [&](Term read) {
    if (read->ref != input) return true;
    if (read->operands == write.subscripts)
      return walks_rows || std::ranges::none_of(reductions, [&](Term reduce) { return holds(reduce, read); });
    for (std::size_t n = 0; n < read->operands.size(); ++n) {
      if (contains(rows, write.subscripts[n]) && read->operands[n] != write.subscripts[n]) return false;
    }
    return walks_rows && !is_subset(read->axes, group.axes);
  });
}

/// The last of a stage's hosts that has its buffer at every step.
StageId fixed_host(const Graph& graph, StageId id) {
  for (;; id = *graph.stages[id].host) {
    const Stage& stage = graph.stages[id];
    if (!stage.host || stage.role == Role::Next ||
        (stage.role == Role::Start && !starts_where_it_ends(graph, *stage.host)))
      return id;
  }
}

/// For a state whose next value `copy` is that of the state `lead`: the stage of the latter's next value, if that
/// overwrites no element of the former that is still needed.
std::optional<StageId> room_behind(const Graph& graph, const std::vector<Group>& groups, StageId copy, StageId lead) {
  const StageId trailing = *graph.stages[copy].host;
  std::optional<StageId> next;
  for (const Group& group : groups) {
    if (reads_stage(group, copy) || (next && reads_stage(group, trailing))) return std::nullopt;
    for (const Write& write : group.writes) {
      if (graph.stages[write.stage].role != Role::Next || graph.stages[write.stage].host != lead) continue;
      if (!reads_before_writing(group, write, trailing)) return std::nullopt;
      next = write.stage;
    }
  }
  const auto lies_there = [&](const Stage& stage) { return stage.host == next || stage.host == copy; };
  return next && std::ranges::none_of(graph.stages, lies_there) ? next : std::nullopt;
}

/// Gives whether the write is needless now.
bool let_trail(Graph& graph, const std::vector<Group>& groups, const Write& write) {
  const Stage& copy = graph.stages[write.stage];
  if (copy.role != Role::Next || !copy.is_map() || !is_copy(graph, write)) return false;
  const StageId own = *copy.host;
  const StageId lead = write.value->ref;
  Stage& state = graph.stages[own];
  const Stage& leader = graph.stages[lead];
  if (!state.spare || state.host || !leader.spare || leader.step_loop != state.step_loop || lead == own ||
      leader.shape != state.shape)
    return false;
  const std::optional<StageId> room = room_behind(graph, groups, write.stage, lead);
  if (!room) return false;
  for (Stage& start : graph.stages) {
    if (start.role != Role::Start || start.host != own) continue;
    start.role = Role::Before;
    start.host = lead;
  }
  state.spare.reset();
  state.host = room;
  return true;
}

}  // namespace

void share_trailing_states(Graph& graph, std::vector<Group>& groups) {
  for (Group& group : groups) {
    for (std::size_t n = group.writes.size(); n-- > 0;) {
      if (!group.loop && let_trail(graph, groups, group.writes[n]))
        group.writes.erase(group.writes.begin() + static_cast<std::ptrdiff_t>(n));
    }
    if (!group.writes.empty() && graph.stages[group.root].role == Role::Next) group.root = group.writes.back().stage;
  }
  std::erase_if(groups, [](const Group& group) { return group.writes.empty(); });
}

std::map<int, int> scatter_in_place(Graph& graph, const Machine& machine, std::vector<Group>& groups) {
  std::map<int, int> updates;
  for (std::size_t at = groups.size(); at-- > 0;) {
    const Write start = groups[at].writes[0];
    const bool starts_state = graph.stages[start.stage].role == Role::Start && groups[at].writes.size() == 1;
    if (!is_copy(graph, start)) continue;
    if (!groups[at].is_start && !starts_state && !hands_on_result(graph, groups[at])) continue;
    const StageId id = start.value->ref;
    Stage& source = graph.stages[id];
    const Stage& host = graph.stages[fixed_host(graph, start.stage)];
    const bool is_update = source.home && !source.is_output() && host.is_output();
    const bool is_state = source.role == Role::State && host.role == Role::Next && host.host == id;
    const bool is_temporary = !source.home && !source.table && !source.host && source.role != Role::State;
    // A table that is made in slabs is made later than its group stands.
    const auto reads_it_late = [&](const Group& group) {
      const bool is_late = (starts_state && &group > &groups[at]) || needs_slabs(graph, machine, group.root);
      return is_late && reads_stage(group, id);
    };
    if (!(is_update || is_state || is_temporary) || (!is_temporary && source.shape != host.shape) ||
        source.step_loop != groups[at].step_loop || std::ranges::any_of(groups, reads_it_late))
      continue;
    const std::optional<std::size_t> place = groups[at].is_start ? read_beforehand(graph, groups, at, id) : at;
    if (!place) continue;
    if (is_update) {
      updates[host.home->index] = source.home->index;
      groups[*place].is_update = true;
      continue;
    }
    if (is_state) source.spare.reset();
    if (is_temporary) source.host = start.stage;
    groups.erase(groups.begin() + static_cast<std::ptrdiff_t>(*place));
  }
  return updates;
}

std::vector<Alias> find_aliases(Graph& graph, const std::vector<Group>& groups) {
  std::map<StageId, std::size_t> last_reads;  // Of inputs.
  for (std::size_t n = 0; n < groups.size(); ++n) {
    std::size_t last = n;
    while (groups[n].loop && last + 1 < groups.size() && groups[last + 1].loop == groups[n].loop) ++last;
    while (groups[n].step_loop >= 0 && last + 1 < groups.size() && groups[last + 1].step_loop >= 0) ++last;
    for (Term read : groups[n].reads()) {
      const std::optional<BufferRef>& home = graph.stages[read->ref].home;
      if (home && home->kind == BufferRef::Kind::Input) last_reads[read->ref] = last;
    }
  }
  std::vector<Alias> aliases;
  std::set<StageId> written;
  for (std::size_t n = 0; n < groups.size(); ++n) {
    for (const Write& write : groups[n].writes) {
      const StageId id = graph.owner_of(write.stage);
      const Stage& output = graph.stages[id];
      if (!output.is_output() || !written.insert(id).second) continue;
      for (const auto& [input, last] : last_reads) {
        const Stage& source = graph.stages[input];
        if (source.type != output.type || source.shape != output.shape) continue;
        if (last < n || (last == n && groups[n].step_loop < 0 && reads_before_writing(groups[n], write, input)))
          aliases.push_back({output.home->index, source.home->index});
      }
    }
  }
  return aliases;
}

}  // namespace lanecast::schedule
