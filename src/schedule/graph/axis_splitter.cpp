#include "schedule/graph/axis_splitter.h"

#include <algorithm>
#include <utility>

namespace lanecast::schedule {

std::vector<Term> AxisSplitter::parts_of(Term axis, Term divisor) const {
  Terms& terms = graph_.terms;
  const std::vector<Term> parts = {terms.axis(axis->name, terms.floor_div(axis->extent, divisor)),
                                   terms.axis(axis->name, divisor)};
  return terms.points(parts) == axis->extent ? parts : std::vector<Term>();
}

bool AxisSplitter::can_split(StageId id) const {
  const Stage& stage = graph_.stages[id];
  return (stage.is_map() || stage.is_reduction()) && !stage.is_kept && stage.role == Role::None &&
         !stage.value->has_loop;
}

StageId AxisSplitter::split(StageId id, Term axis, const std::vector<Term>& parts) {
  Terms& terms = graph_.terms;
  Stage& stage = graph_.stages[id];
  std::vector<Term> axes = stage.axes;
  const auto place = std::ranges::find(axes, axis) - axes.begin();
  axes.insert(axes.erase(axes.begin() + place), parts.begin(), parts.end());
  const Term value = terms.substitute(stage.value, {{axis, terms.flatten(parts, extents_of(parts))}});
  const Term read = graph_.name_value(id, axes, value);
  graph_.stages[read->ref].home = std::exchange(stage.home, std::nullopt);
  stage.value = terms.substitute(read, terms.positions_at(axis, parts));
  views_[id] = {static_cast<std::size_t>(place), parts[1]->extent};
  return read->ref;
}

std::optional<StageId> AxisSplitter::follow(StageId id) {
  Stage& stage = graph_.stages[id];
  if (views_.empty() || !can_split(id)) return std::nullopt;
  TermMap viewed;
  Term axis = nullptr;
  std::vector<Term> parts;
  for (Term read : find_all(stage.value, Kind::Read)) {
    const auto view = views_.find(read->ref);
    if (view == views_.end()) continue;
    viewed[read] = graph_.expand(read);
    const Term subscript = read->operands[view->second.place];
    if (parts.empty() && contains(stage.axes, subscript)) parts = parts_of(axis = subscript, view->second.divisor);
  }
  if (parts.empty()) return std::nullopt;
  stage.value = graph_.terms.replace(stage.value, std::move(viewed));
  return split(id, axis, parts);
}

}  // namespace lanecast::schedule
