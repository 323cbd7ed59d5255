#include "schedule/choose/twins.h"

#include <algorithm>

#include "schedule/choose/stream_tiles.h"
#include "schedule/choose/tiles.h"
#include "schedule/graph/slabs.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

/// Both groups' writes at the second's axes. Those of the first that only the second reads are left out.
std::optional<Group> joined_group(Graph& graph, const Group& first, Group second, const std::vector<int>& readers) {
  Terms& terms = graph.terms;
  TermMap same;
  for (std::size_t n = 0; n < first.axes.size(); ++n) same[first.axes[n]] = second.axes[n];
  const std::vector<Term> reads = second.reads();
  TermMap written;
  std::vector<Write> kept;
  for (Write write : first.writes) {
    const Stage& stage = graph.stages[write.stage];
    for (Term& subscript : write.subscripts) subscript = terms.substitute(subscript, same);
    write.value = terms.substitute(write.value, same);
    const Term own = terms.read(write.stage, stage.type, write.subscripts);
    if (stage.role != Role::None ||
        std::ranges::any_of(reads, [&](Term read) { return read->ref == write.stage && read != own; }))
      return std::nullopt;
    written[own] = write.value;
    if (stage.home || stage.is_kept || readers[write.stage] > (contains(reads, own) ? 1 : 0)) kept.push_back(write);
  }
  for (Write& write : second.writes) write.value = terms.replace(write.value, written);
  second.writes.insert(second.writes.begin(), kept.begin(), kept.end());
  second.computed.insert(second.computed.end(), first.computed.begin(), first.computed.end());
  return second;
}

double seconds_of_product(Chooser& chooser, const Group& group) {
  const std::optional<Product> product = product_in(chooser.graph, chooser.target, group.axes, group.writes);
  const std::optional<TilePlan> plan = product && suits_tiles(chooser.graph, *product)
                                           ? plan_matrix_tiles(chooser, *product, Purpose::Product)
                                           : std::nullopt;
  return plan ? plan->seconds + Machine::kLaunchSeconds : NAN;
}

/// How many products make its scores, or 0 if no tiles take it.
std::size_t count_scores(Chooser& chooser, const Group& group) {
  const std::optional<Stream> stream = find_stream(chooser.graph, chooser.target, group.axes, group.writes);
  return stream && stream->weighted && plan_stream(chooser, *stream) ? stream->scores.size() : 0;
}

bool twins_pay(Chooser& trial, const Group& first, const Group& second, const Group& both) {
  if (both.pattern == Pattern::Product)
    return seconds_of_product(trial, both) < seconds_of_product(trial, first) + seconds_of_product(trial, second);
  const std::size_t scores = count_scores(trial, both);
  return scores > 0 && scores < count_scores(trial, first) + count_scores(trial, second);
}

}  // namespace

void join_twins(Graph& graph, const Machine& machine, std::vector<Group>& groups) {
  if (machine.plain || machine.target.matrix_shapes.empty()) return;
  std::vector<int> readers(graph.stages.size());
  for (const Group& group : groups) {
    for (Term read : group.reads()) ++readers[read->ref];
  }
  const Choices defaults;
  Chooser trial(graph, machine, defaults, "");
  for (std::size_t n = 1; n < groups.size(); ++n) {
    Group& first = groups[n - 1];
    Group& second = groups[n];
    if ((first.pattern != Pattern::Product && first.pattern != Pattern::Stream) || second.pattern != first.pattern ||
        first.is_repeated || second.is_repeated || first.step_loop != second.step_loop ||
        extents_of(first.axes) != extents_of(second.axes))
      continue;
    const std::optional<Group> both = joined_group(graph, first, second, readers);
    const auto is_apart = [&](const Write& write) {
      return needs_slabs(graph, machine, write.stage) || graph.stages[write.stage].is_repaired ||
             graph.stages[write.stage].role == Role::Start;
    };
    if (!both || std::ranges::any_of(both->writes, is_apart) || !twins_pay(trial, first, second, *both)) continue;
    second = *both;
    first.writes.clear();
  }
  std::erase_if(groups, [](const Group& group) { return group.writes.empty(); });
}

}  // namespace lanecast::schedule
