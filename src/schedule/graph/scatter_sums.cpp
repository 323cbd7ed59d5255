#include "schedule/graph/scatter_sums.h"

#include <algorithm>

#include "schedule/graph/product.h"
#include "schedule/graph/sorted_rows.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

constexpr double kLeastMeeting = 4;

/// Reduces under the checks of the store, which do not follow these axes.
Term reduced(Graph& graph, StageId id, Term value, const std::vector<Term>& axes) {
  if (value->kind == Kind::Checked && !depends_on(value->operands[1], axes) && !depends_on(value->operands[2], axes))
    return graph.terms.checked(reduced(graph, id, value->operands[0], axes), value->operands[1], value->operands[2],
                               value->ref);
  const Stage& stage = graph.stages[id];
  const Term reduce = graph.terms.reduce(stage.scatter->combine, value, axes);
  return graph.name_value(id, followed_by(reduce, stage.axes), reduce);
}

/// Makes the axes of subscript `n` a block and a line in it, so that the subscript follows the block alone.
void sort_rows(Graph& graph, const Machine& machine, StageId id, std::size_t n) {
  Terms& terms = graph.terms;
  Stage& stage = graph.stages[id];
  std::vector<Term>& subscripts = stage.scatter->subscripts;
  const std::vector<Term> rows = subscripts[n]->axes;
  const auto follows_rows = [&](Term subscript) { return depends_on(subscript, rows); };
  const bool is_checked = stage.value->kind == Kind::Checked && is_subset(stage.value->operands[1]->axes, rows) &&
                          is_subset(stage.value->operands[2]->axes, rows);
  const Term value = is_checked ? stage.value->operands[0] : stage.value;
  if (!subscripts[n]->reads_memory || std::ranges::count_if(subscripts, follows_rows) != 1 || value->has_check ||
      terms.points(stage.axes)->low < 1 || !is_contraction(terms.reduce(Reduction::Sum, value, rows)))
    return;
  const RowSorter trial(graph, subscripts[n], stage.shape[n]);
  const double cells = typical_points(stage.axes) / typical_points(rows);
  // An atomic takes about as long as moving this many bytes.
  constexpr double kAtomicBytes = 8;
  const double saved = (typical_points(rows) - kLeastMeeting * trial.blocks()) * cells * kAtomicBytes;
  if (machine.seconds_to_move(saved) < trial.seconds(machine)) return;

  const Term choice = is_checked ? graph.keep_value(id, rows,
                                                    terms.checked(subscripts[n], stage.value->operands[1],
                                                                  stage.value->operands[2], stage.value->ref))
                                 : subscripts[n];
  const std::optional<SortedRows> sorted = RowSorter(graph, choice, stage.shape[n]).sort(id);
  if (!sorted) return;
  stage.value = terms.where(sorted->is_filled, terms.substitute(value, sorted->rows), terms.constant(value->type, 0));
  subscripts[n] = sorted->choice;
  std::erase_if(stage.axes, [&](Term axis) { return contains(rows, axis); });
  stage.axes = joined(sorted->axes, stage.axes);
}

}  // namespace

void reduce_before_scattering(Graph& graph, const Machine& machine, StageId id) {
  Stage& stage = graph.stages[id];
  const Scatter& scatter = *stage.scatter;
  if (!scatter.accumulates || stage.value->has_loop || size_of(stage.value->type) < 4) return;
  for (std::size_t n = 0; scatter.combine == Reduction::Sum && n < scatter.subscripts.size(); ++n)
    sort_rows(graph, machine, id, n);
  std::vector<Term> meeting = stage.axes;
  for (Term subscript : scatter.subscripts)
    std::erase_if(meeting, [&](Term axis) { return depends_on(subscript, axis); });
  if (typical_points(meeting) < kLeastMeeting || graph.terms.points(meeting)->low < 1) return;
  stage.value = reduced(graph, id, stage.value, meeting);
  std::erase_if(stage.axes, [&](Term axis) { return contains(meeting, axis); });
}

}  // namespace lanecast::schedule
