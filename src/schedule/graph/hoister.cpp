#include "schedule/graph/hoister.h"

#include <algorithm>

#include "schedule/graph/cost.h"
#include "schedule/graph/guards.h"
#include "schedule/graph/product.h"

namespace lanecast::schedule {
namespace {

/// Whether a subscript slides with both a bound axis and a free one, as a filter's window does.
bool is_window(Term reduce) {
  for (Term read : find_all(reduce, Kind::Read)) {
    for (Term at : read->operands) {
      if (!at->reads_memory && depends_on(at, reduce->bound) && depends_on(at, reduce->axes)) return true;
    }
  }
  return false;
}

/// Whether it runs along the rows of a tensor, which threads read best side by side.
bool is_along_rows(Term reduce) {
  const std::vector<Term> reads = find_all(reduce, Kind::Read);
  return std::any_of(reads.begin(), reads.end(), [&](Term read) {
    return read->operands.size() > 1 && contains(reduce->bound, read->operands.back()) &&
           depends_on(read, reduce->axes);
  });
}

bool is_tiny(Term reduce) {
  if (!suits_unrolling(reduce, kMostUnrolledTaps)) return false;
  if (is_contraction(reduce)) return suits_unrolling(reduce, 8);
  return is_window(reduce) || suits_unrolling(reduce, is_along_rows(reduce) ? 4 : 16);
}

/// Whether it only goes on summing a product, as `sum[r](sum[c](…))` does. The two will be joined.
bool continues_product(const Graph& graph, Term reduce) {
  const Term body = reduce->operands[0];
  if (body->kind != Kind::Read || !graph.stages[body->ref].is_reduction() || !is_subset(reduce->bound, body->operands))
    return false;
  const Term inner = graph.stages[body->ref].value;
  return inner->reduction == reduce->reduction && (is_contraction(inner) || continues_product(graph, inner));
}

}  // namespace

Term Hoister::settle(Term term) {
  if (term->kind != Kind::Reduce && term->kind != Kind::Scan) return term;
  if (term->kind == Kind::Reduce && is_tiny(term) && !continues_product(graph_, term)) return unroll(terms_, term);
  if (depends_on(term, scope_.varying)) return term;
  term = with_guards_of_all_users(terms_, term, [&](Term guard) { return settle(guard); });
  if (const std::optional<WholeAxis> whole = whole_axis_for(graph_, term))
    return settle_all(with_mask(terms_, term, whole->extent, checked_count(bounds_of(term)[0], *whole)));
  return hoist(term, term);
}

StageId Hoister::add_map(Stage stage) {
  const auto [at, is_new] = maps_.try_emplace(joined(stage.shape, {renamed(stage.value, stage.axes)}));
  if (is_new || graph_.stages[at->second].step_loop != stage.step_loop) at->second = graph_.add_stage(std::move(stage));
  return at->second;
}

Term Hoister::settle_all(Term reduce) {
  TermMap settled;
  for (Term inner : outermost_reductions(reduce->operands[0]))
    settled[inner] = has_whole_extents(inner) ? settle_all(inner) : settle(inner);
  return settle(terms_.replace(reduce, std::move(settled)));
}

Term Hoister::checked_count(Term count, const WholeAxis& whole) {
  if (!whole.check) return count;
  const Term limited = terms_.cast(ScalarType::I32, terms_.max(terms_.min(count, whole.extent), terms_.number(0)));
  const Term is_inside = terms_.less(count, terms_.add(whole.extent, 1));
  const Term read = hoist(limited, terms_.checked(limited, is_inside, whole.extent, whole.check->ref));
  graph_.stages[read->ref].is_kept = true;
  return terms_.cast(ScalarType::I64, read);
}

Term Hoister::hoist(Term term, Term value) {
  const std::vector<Term> axes = in_subscript_order(term->axes, term);
  const auto [at, is_new] = hoisted_.try_emplace(renamed(term, axes));
  auto& [read, its_axes] = at->second;
  if (is_new || !graph_.lies_in(scope_.step_loop, graph_.stages[read->ref].step_loop)) {
    Stage part = {scope_.statement->name, term->type, extents_of(term->axes), term->axes, value};
    part.statement = scope_.statement;
    part.step_loop = scope_.step_loop;
    const StageId stage = graph_.add_stage(std::move(part));
    at->second = {terms_.read(stage, term->type, term->axes), axes};
  }
  TermMap same;
  for (std::size_t n = 0; n < axes.size(); ++n) same[its_axes[n]] = axes[n];
  return terms_.substitute(read, same);
}

Term Hoister::renamed(Term term, const std::vector<Term>& axes) {
  TermMap names;
  const auto rename = [&](Term axis) {
    Term& standard = standard_axes_[{names.size(), axis->extent}];
    if (!standard) standard = terms_.axis("", axis->extent);
    return names[axis] = standard;
  };
  for (Term axis : axes) rename(axis);
  if (term->kind != Kind::Reduce) return terms_.substitute(term, names);
  std::vector<Term> bound;
  for (Term axis : in_subscript_order(term->bound, term)) bound.push_back(rename(axis));
  const Term body = terms_.substitute(term->operands[0], names);
  if (has_whole_extents(term)) return terms_.reduce(term->reduction, body, bound);
  return terms_.reduce(term->reduction, body, bound, {terms_.substitute(bounds_of(term)[0], names)});
}

}  // namespace lanecast::schedule
