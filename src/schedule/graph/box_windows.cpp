#include "schedule/graph/box_windows.h"

#include <algorithm>

#include "schedule/graph/cost.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

constexpr double kFewestTaps = 3;

Term settled(Terms& terms, Term reduce) {
  return reduce->kind == Kind::Reduce && suits_unrolling(reduce, kMostUnrolledTaps) ? unroll(terms, reduce) : reduce;
}

}  // namespace

Term with_rows_apart(Graph& graph, StageId id, Term reduce) {
  Terms& terms = graph.terms;
  const Term body = reduce->operands[0];
  if (reduce->bound.size() < 2 || is_arg(reduce->reduction) || !has_whole_extents(reduce) || body->has_check ||
      body->has_reduction)
    return nullptr;
  for (Term tap : reduce->bound) {
    std::vector<Term> rest = reduce->bound;
    std::erase(rest, tap);
    if (!depends_on(body, tap) || typical(tap->extent) < kFewestTaps || typical_points(rest) < kFewestTaps) continue;
    for (Term point : followed_by(reduce, graph.stages[id].axes)) {
      if (typical(point->extent) < kFewestTaps) continue;
      const Term extent = terms.max(terms.add(terms.add(point->extent, tap->extent), -1), terms.number(0));
      const Term line = terms.axis(point->name, extent);
      const Term at_line = terms.substitute(body, {{point, line}, {tap, terms.number(0)}});
      const TermMap back = {{line, terms.add(point, tap)}};
      if (terms.substitute(at_line, back) != body) continue;
      std::vector<Term> axes = followed_by(reduce, graph.stages[id].axes);
      std::ranges::replace(axes, point, line);
      const Term row = graph.name_value(id, axes, settled(terms, terms.reduce(reduce->reduction, at_line, rest)));
      return settled(terms, terms.reduce(reduce->reduction, terms.substitute(row, back), {tap}));
    }
  }
  return nullptr;
}

}  // namespace lanecast::schedule
