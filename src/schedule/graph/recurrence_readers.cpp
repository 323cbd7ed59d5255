#include "schedule/graph/recurrence_readers.h"

#include <algorithm>
#include <utility>

#include "schedule/graph/affine.h"
#include "schedule/graph/cost.h"
#include "schedule/graph/slabs.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

constexpr std::int64_t kMostStatesInThread = 32;
/// With fewer rows than this share of the device's threads, a reader is quicker in a launch of its own.
constexpr double kFewestWalkedRows = 1.0 / 40;

/// How far back it reads, if that is within the registers.
std::optional<std::int64_t> held_reach(const Recurrence& recurrence) {
  std::int64_t reach = 0;
  for (const Recurrence::Earlier& earlier : recurrence.earlier) {
    const std::int64_t distance = constant_of(earlier.distance).value_or(0);
    if (distance < 1 || distance > kMostHeldElements) return std::nullopt;
    reach = std::max(reach, distance);
  }
  return reach > 0 ? std::optional(reach) : std::nullopt;
}

bool is_linear(Terms& terms, const Recurrence& recurrence) {
  std::vector<Term> variables;
  for (const Recurrence::Earlier& earlier : recurrence.earlier) variables.push_back(earlier.variable);
  return size_of(recurrence.value->type) >= 4 && !recurrence.value->has_reduction &&
         as_affine(terms, recurrence.value, variables);
}

/// The recurrence that `read` follows, if its subscripts are the reader's axes in order, and constants.
std::optional<Recurrence> follow_read(Graph& graph, const Group& maker, Term read, const std::vector<Term>& axes) {
  Recurrence line = *graph.stages[maker.root].recurrence;
  TermMap own;
  auto axis = axes.begin();
  for (std::size_t n = 0; n < maker.axes.size(); ++n) {
    const Term subscript = own[maker.axes[n]] = read->operands[n];
    const Term extent = maker.axes[n]->extent;
    if (axis != axes.end() && subscript == *axis && subscript->extent == extent) {
      ++axis;
    } else if (const std::int64_t place = constant_of(subscript).value_or(-1);
               place < 0 || place >= extent->low || maker.axes[n] == line.along) {
      return std::nullopt;
    }
  }
  if (axis != axes.end()) return std::nullopt;
  line.along = own[line.along];
  for (Recurrence::Earlier& earlier : line.earlier) {
    const Term shared = std::exchange(earlier.variable, graph.terms.variable(earlier.variable->name, read->type));
    own[shared] = earlier.variable;
  }
  line.value = graph.terms.substitute(maker.writes[0].value, own);
  return line;
}

std::optional<Group> fused(Graph& graph, const Machine& machine, const Group& maker, Group reader) {
  Terms& terms = graph.terms;
  const std::optional<std::int64_t> reach = held_reach(*graph.stages[maker.root].recurrence);
  const auto is_table = [&](Term read) { return needs_slabs(graph, machine, read->ref); };
  if (!reach || reader.pattern != Pattern::Nest || reader.is_start || reader.step_loop != maker.step_loop ||
      std::ranges::any_of(joined(maker.reads(), reader.reads()), is_table))
    return std::nullopt;
  const auto unrolled = [&](Term term) {
    return term->kind == Kind::Reduce && suits_unrolling(term, kMostStatesInThread) ? unroll(terms, term) : term;
  };
  TermMap done;
  for (Write& write : reader.writes) {
    write.value = terms.rewrite(write.value, unrolled, done);
    if (write.value->has_reduction || write.value->has_loop || write.subscripts != reader.axes ||
        needs_slabs(graph, machine, write.stage))
      return std::nullopt;
  }
  TermMap values;
  for (Term read : reader.reads()) {
    if (read->ref != maker.root) continue;
    const std::optional<Recurrence> line = follow_read(graph, maker, read, reader.axes);
    if (!line || (!values.empty() && line->along != reader.recurrences[0].along)) return std::nullopt;
    values[read] = reader.recurrences.emplace_back(*line).value;
  }
  const std::int64_t states = *reach * std::ssize(values);
  if (states == 0 || states > kMostStatesInThread) return std::nullopt;
  const Recurrence& first = reader.recurrences[0];
  const double rows = typical_points(reader.axes) / std::max(typical(first.along->extent), 1.0);
  if (rows < kFewestWalkedRows * machine.full_load() && (states > kMostMappedStates || !is_linear(terms, first)))
    return std::nullopt;
  for (Write& write : reader.writes) write.value = terms.replace(write.value, values);
  reader.pattern = Pattern::Recurrence;
  reader.computed.insert(reader.computed.end(), maker.computed.begin(), maker.computed.end());
  return reader;
}

}  // namespace

void fuse_recurrences(Graph& graph, const Machine& machine, std::vector<Group>& groups) {
  for (std::size_t at = groups.size(); !machine.plain && at-- > 0;) {
    const StageId id = groups[at].root;
    const Stage& stage = graph.stages[id];
    if (!stage.recurrence || stage.home || stage.role != Role::None) continue;
    const auto reads_it = [&](const Group& group) { return std::ranges::count(group.reads(), id, &TermNode::ref) > 0; };
    if (std::ranges::count_if(groups, reads_it) != 1) continue;
    Group& reader = *std::ranges::find_if(groups, reads_it);
    std::optional<Group> both = fused(graph, machine, groups[at], reader);
    if (!both) continue;
    reader = std::move(*both);
    groups.erase(groups.begin() + static_cast<std::ptrdiff_t>(at));
  }
}

}  // namespace lanecast::schedule
