#include "schedule/contraction/span.h"

#include <utility>

#include "schedule/graph.h"

namespace lanecast::schedule::contraction {

Span span_of(Terms& terms, std::vector<Term> axes) {
  const Term size = terms.product(extents_of(axes));
  return {std::move(axes), size};
}

void locate(Terms& terms, const Span& span, Term position, TermMap& axes) {
  axes.merge(positions_at(terms, position, span.axes, extents_of(span.axes)));
}

std::vector<Term> joined(std::vector<Term> first, const std::vector<Term>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::vector<Term> followed_by(Term term, const Span& span) {
  std::vector<Term> axes = span.axes;
  std::erase_if(axes, [&](Term axis) { return !depends_on(term, axis); });
  return axes;
}

}  // namespace lanecast::schedule::contraction
