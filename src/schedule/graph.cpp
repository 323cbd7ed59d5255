#include "schedule/graph.h"

namespace lanecast::schedule {

Term Graph::expand(Term read) {
  const Stage& stage = stages[read->ref];
  TermMap axes;
  for (std::size_t n = 0; n < stage.axes.size(); ++n) axes[stage.axes[n]] = read->operands[n];
  const Term inside = stage.value->has_check ? terms.in_range(read->operands, stage.shape) : terms.truth(true);
  if (is_constant(inside, 1)) return terms.substitute(stage.value, axes);

  // Outside the stage its formula is evaluated and dropped, so its checks must hold their peace there. A stand-in
  // for that condition keeps the subscripts' own checks out of the rewriting.
  const Term stand_in = terms.axis("inside", terms.number(2));
  const Term outside = terms.less(stand_in, terms.number(1));
  axes[stand_in] = terms.cast(ScalarType::I64, inside);
  const auto excuse = [&](Term term) {
    if (term->kind != Kind::Checked) return term;
    return terms.checked(term->operands[0], terms.either(term->operands[1], outside), term->ref);
  };
  TermMap done;
  return terms.substitute(terms.rewrite(stage.value, excuse, done), axes);
}

Term Graph::offset_in(StageId stage, std::span<const Term> subscripts) {
  return terms.flatten(subscripts, stages[stage].shape);
}

Term Graph::address(Term term) {
  const auto to_load = [&](Term read) {
    if (read->kind != Kind::Read) return read;
    const Term offset = offset_in(read->ref, read->operands);
    return terms.load(read->ref, read->type, offset, terms.in_range(read->operands, stages[read->ref].shape));
  };
  return terms.rewrite(term, to_load, addressed_);
}

Term unroll(Terms& terms, Term reduce) {
  const std::span<const Term> extents = bounds_of(reduce);
  const std::int64_t steps = *constant_of(terms.product(extents));
  Term total = nullptr;
  for (std::int64_t step = 0; step < steps; ++step) {
    const Term next =
        terms.substitute(reduce->operands[0], positions_at(terms, terms.number(step), reduce->bound, extents));
    total = total ? terms.combine(reduce->reduction, total, next) : next;
  }
  return total;
}

TermMap positions_at(Terms& terms, Term offset, std::span<const Term> axes, std::span<const Term> extents) {
  const std::vector<Term> positions = terms.unflatten(offset, extents);
  TermMap map;
  for (std::size_t n = 0; n < axes.size(); ++n) map[axes[n]] = positions[n];
  return map;
}

}  // namespace lanecast::schedule
