#include "schedule/graph/in_place.h"

#include <algorithm>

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
    const auto feeds_it = [&](const Group& earlier) {
      return std::ranges::any_of(earlier.writes, [&](const Write& write) {
        return reads_stage(groups[n], write.stage) || write.stage == groups[n].root;
      });
    };
    if (groups[n].is_start || std::any_of(place(at), place(n), feeds_it)) return std::nullopt;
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
    copied[read] = graph.terms.read(copy, read->type, read->axes);
  }
  for (Term& subscript : scatter.writes[0].subscripts) subscript = graph.terms.replace(subscript, copied);
  scatter.writes[0].value = graph.terms.replace(scatter.writes[0].value, copied);
  groups.insert(place(at), copies.begin(), copies.end());
  return at + copies.size();
}

/// For a group that starts with a copy: it does no more than give an output the result of a scatter.
bool hands_scatter_to_output(const Graph& graph, const Group& group) {
  const Stage& to = graph.stages[group.writes[0].stage];
  return group.writes.size() == 1 && !group.loop && to.is_output() && to.is_map() &&
         graph.stages[group.writes[0].value->ref].scatter;
}

/// Whether each thread, or each row's team, has read all that it needs of `input` before anything else writes there.
bool reads_before_writing(const Group& group, const Write& write, StageId input) {
  const std::vector<Term> roots = terms_of(group.writes);
  if (group.loop || group.pattern == Pattern::Scatter || group.pattern == Pattern::Stream ||
      !is_subset(group.axes, write.subscripts))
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

}  // namespace

std::map<int, int> scatter_in_place(Graph& graph, std::vector<Group>& groups) {
  std::map<int, int> updates;
  for (std::size_t at = groups.size(); at-- > 0;) {
    const Write start = groups[at].writes[0];
    if (start.value->kind != Kind::Read || start.value->operands != start.subscripts) continue;
    if (!groups[at].is_start && !hands_scatter_to_output(graph, groups[at])) continue;
    const StageId source = start.value->ref;
    const StageId host = graph.stages[start.stage].host.value_or(start.stage);
    const std::optional<BufferRef> home = graph.stages[source].home;
    const bool is_update = home && home->kind == BufferRef::Kind::Input && graph.stages[host].is_output();
    const bool is_temporary = !home && !graph.stages[source].table && !graph.stages[source].host;
    if ((!is_update && !is_temporary) || graph.stages[source].shape != graph.stages[host].shape) continue;
    const std::optional<std::size_t> place = groups[at].is_start ? read_beforehand(graph, groups, at, source) : at;
    if (place && is_update) updates[graph.stages[host].home->index] = home->index;
    if (!place || is_update) continue;
    graph.stages[source].host = host;
    groups.erase(groups.begin() + static_cast<std::ptrdiff_t>(*place));
  }
  return updates;
}

std::vector<Alias> find_aliases(Graph& graph, const std::vector<Group>& groups) {
  std::map<StageId, std::size_t> last_reads;  // Of inputs.
  for (std::size_t n = 0; n < groups.size(); ++n) {
    std::size_t last = n;
    while (groups[n].loop && last + 1 < groups.size() && groups[last + 1].loop == groups[n].loop) ++last;
    for (Term read : groups[n].reads()) {
      const std::optional<BufferRef>& home = graph.stages[read->ref].home;
      if (home && home->kind == BufferRef::Kind::Input) last_reads[read->ref] = last;
    }
  }
  std::vector<Alias> aliases;
  std::set<StageId> written;
  for (std::size_t n = 0; n < groups.size(); ++n) {
    for (const Write& write : groups[n].writes) {
      const StageId id = graph.stages[write.stage].host.value_or(write.stage);
      const Stage& output = graph.stages[id];
      if (!output.is_output() || !written.insert(id).second) continue;
      for (const auto& [input, last] : last_reads) {
        const Stage& source = graph.stages[input];
        if (source.type != output.type || source.shape != output.shape) continue;
        if (last < n || (last == n && reads_before_writing(groups[n], write, input)))
          aliases.push_back({output.home->index, source.home->index});
      }
    }
  }
  return aliases;
}

}  // namespace lanecast::schedule
