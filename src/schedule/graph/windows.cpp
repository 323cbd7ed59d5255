#include "schedule/graph/windows.h"

#include <algorithm>

#include "schedule/graph/cost.h"
#include "schedule/graph/product.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

constexpr double kFewestTaps = 3;

/// A term that follows a point and a tap only through their sum, as a formula of that `line`.
struct OnLine {
  Term line;
  Term value;
  Term position;  ///< The sum.
};

std::optional<OnLine> on_line(Terms& terms, Term term, Term point, Term tap) {
  if (!depends_on(term, tap) || !depends_on(term, point) || typical(tap->extent) < kFewestTaps ||
      typical(point->extent) < kFewestTaps)
    return std::nullopt;
  const Term extent = terms.max(terms.add(terms.add(point->extent, tap->extent), -1), terms.number(0));
  const Term line = terms.axis(point->name, extent);
  const OnLine shifted = {line, terms.substitute(term, {{point, line}, {tap, terms.number(0)}}), terms.add(point, tap)};
  return terms.substitute(shifted.value, {{line, shifted.position}}) == term ? std::optional(shifted) : std::nullopt;
}

bool is_plain(Term reduce) {
  return reduce->kind == Kind::Reduce && has_whole_extents(reduce) && !reduce->has_check &&
         !reduce->operands[0]->has_reduction;
}

Term settled(Terms& terms, Term reduce) {
  return reduce->kind == Kind::Reduce && suits_unrolling(reduce, kMostUnrolledTaps) ? unroll(terms, reduce) : reduce;
}

}  // namespace

Term with_rows_apart(Graph& graph, StageId id, Term reduce) {
  Terms& terms = graph.terms;
  if (!is_plain(reduce) || is_arg(reduce->reduction)) return nullptr;
  for (Term tap : reduce->bound) {
    std::vector<Term> rest = reduce->bound;
    std::erase(rest, tap);
    if (typical_points(rest) < kFewestTaps) continue;
    for (Term point : graph.stages[id].axes) {
      const std::optional<OnLine> body = on_line(terms, reduce->operands[0], point, tap);
      if (!body) continue;
      std::vector<Term> axes = followed_by(reduce, graph.stages[id].axes);
      std::ranges::replace(axes, point, body->line);
      const Term row = graph.name_value(id, axes, settled(terms, terms.reduce(reduce->reduction, body->value, rest)));
      return settled(terms,
                     terms.reduce(reduce->reduction, terms.substitute(row, {{body->line, body->position}}), {tap}));
    }
  }
  return nullptr;
}

Term with_padded_rows(Graph& graph, StageId id, Term reduce) {
  Terms& terms = graph.terms;
  if (!is_plain(reduce) || is_contraction(reduce) || typical_points(reduce->bound) <= kMostUnrolledTaps) return nullptr;
  for (Term read : find_all(reduce, Kind::Read)) {
    const std::vector<Term> shape = graph.stages[read->ref].shape;
    const auto last = std::find_if(shape.rbegin(), shape.rend(), [](Term extent) { return extent->high > 4; });
    if (last == shape.rend() || graph.outgrows_arguments(shape, 4) ||
        typical_points(read->axes) < kMostUnrolledTaps / 2 * typical_product(shape))
      continue;
    const auto place = static_cast<std::size_t>(shape.rend() - last - 1);
    const Term subscript = read->operands[place];
    const std::vector<Term> taps = followed_by(subscript, reduce->bound);
    const std::vector<Term> points = followed_by(subscript, graph.stages[id].axes);
    if (taps.size() != 1 || points.size() != 1 || subscript->reads_memory || stride_of(subscript, taps[0])) continue;
    const std::optional<OnLine> shifted = on_line(terms, subscript, points[0], taps[0]);
    if (!shifted || typical(shifted->line->extent) > 2 * typical(*last)) continue;
    // Whole vectors in each row keep all the rows aligned.
    constexpr std::int64_t kLanes = 16;
    const Term line = terms.axis(points[0]->name, terms.mul(terms.ceil_div(shifted->line->extent, kLanes), kLanes));
    std::vector<Term> axes;
    for (Term extent : shape) axes.push_back(terms.axis("place", extent));
    std::vector<Term> source = axes;
    axes[place] = line;
    source[place] =
        terms.substitute(shifted->value, {{shifted->line, terms.min(line, terms.add(shifted->line->extent, -1))}});
    const Term padded = graph.keep_value(id, axes, terms.read(read->ref, read->type, std::move(source)));
    std::vector<Term> subscripts = read->operands;
    subscripts[place] = shifted->position;
    return terms.replace(reduce, {{read, terms.read(padded->ref, read->type, std::move(subscripts))}});
  }
  return nullptr;
}

}  // namespace lanecast::schedule
