#include "schedule/graph/masks.h"

#include <algorithm>

#include "schedule/graph/product.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

/// Inside another reduction one thread would walk it alone.
constexpr double kLongInnerReduction = 128;

/// An extent from data is bounded by any axis that its index subscripts at every step.
std::optional<WholeAxis> bound_by_reads(Graph& graph, Term reduce) {
  Terms& terms = graph.terms;
  const Term axis = reduce->bound[0];
  std::vector<Term> checks;
  walk({&reduce->operands[0], 1}, [&](Term term) {
    if (term->kind == Kind::Checked && term->operands[2] == axis) checks.push_back(term);
    return term->kind != Kind::Reduce || terms.product(bounds_of(term))->low > 0;
  });
  for (Term read : find_all(reduce, Kind::Read)) {
    const auto place = std::ranges::find(read->operands, axis) - read->operands.begin();
    if (place == std::ssize(read->operands)) continue;
    const Term extent = graph.stages[read->ref].shape[place];
    const Term is_inside = terms.in_range({&axis, 1}, {&extent, 1});
    if (is_constant(is_inside, 1)) return WholeAxis{axis->extent};
    const auto check = std::ranges::find(checks, is_inside, [](Term term) { return term->operands[1]; });
    if (check != checks.end() && extent->high <= INT32_MAX && terms.points(reduce->axes)->low > 0)
      return WholeAxis{extent, *check};
  }
  return std::nullopt;
}

}  // namespace

std::optional<WholeAxis> whole_axis_for(Graph& graph, Term reduce) {
  if (reduce->kind != Kind::Reduce || has_whole_extents(reduce) || is_arg(reduce->reduction) || reduce->has_loop)
    return std::nullopt;
  const Term axis = reduce->bound[0];
  const std::optional<WholeAxis> whole =
      axis->is_bounded_by_data ? bound_by_reads(graph, reduce) : WholeAxis{axis->extent};
  if (!whole) return std::nullopt;
  const Term masked = with_mask(graph.terms, reduce, whole->extent, bounds_of(reduce)[0]);
  if (masked->kind != Kind::Reduce) return std::nullopt;
  const auto gains_by_storing = [&](Term inner) {
    return is_contraction(inner) || typical_product(bounds_of(inner)) >= kLongInnerReduction ||
           !is_subset(masked->axes, inner->axes);
  };
  const bool pays = std::ranges::any_of(outermost_reductions(masked->operands[0]), gains_by_storing) ||
                    (!masked->has_check && (is_contraction(masked) || reads_product(graph, masked)));
  return pays ? whole : std::nullopt;
}

Term with_mask(Terms& terms, Term reduce, Term extent, Term count) {
  const Term own = reduce->bound[0];
  const Term axis = terms.axis(own->name, extent);
  const Term mask = terms.less(axis, count);
  const auto excuse = [&](Term term) {
    if (term->kind != Kind::Checked) return term;
    const Term ok = term->operands[1];
    if (is_constant(terms.replace(ok, {{mask, terms.truth(true)}}), 1)) return term->operands[0];
    return terms.checked(term->operands[0], terms.either(ok, terms.negation(mask)), term->operands[2], term->ref);
  };
  TermMap done;
  const Term body = terms.rewrite(terms.substitute(reduce->operands[0], {{own, axis}}), excuse, done);
  return terms.reduce(reduce->reduction, terms.where(mask, body, terms.identity(reduce->reduction, reduce->type)),
                      {axis});
}

std::vector<Term> outermost_reductions(Term term) {
  std::vector<Term> found;
  walk({&term, 1}, [&](Term part) {
    if (part->kind == Kind::Reduce) found.push_back(part);
    return part->has_reduction && part->kind != Kind::Reduce && part->kind != Kind::Loop;
  });
  return found;
}

bool reads_product(Graph& graph, Term term) {
  const auto is_table = [&](Term read) { return graph.outgrows_arguments(graph.stages[read->ref].shape, 1); };
  const auto is_cell_map = [&](Term read, int) { return graph.stages[read->ref].is_map() && is_table(read); };
  return std::ranges::any_of(find_all(graph.expand_all(term, is_cell_map), Kind::Read), [&](Term read) {
    return graph.stages[read->ref].is_reduction() && is_table(read) && is_contraction(graph.stages[read->ref].value);
  });
}

}  // namespace lanecast::schedule
