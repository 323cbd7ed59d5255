#include "schedule/graph/split.h"

namespace lanecast::schedule {

std::vector<Term> Split::with_part(std::vector<Term> axes) const {
  axes.insert(parts_last_ ? axes.end() : axes.begin(), part_);
  return axes;
}

Term Split::reduce_part(Reduction reduction, Term body, std::span<const Term> axes, Term total, Term length,
                        bool padded) const {
  Terms& terms = graph_.terms;
  const Term start = terms.mul(part_, length);
  const Term within = length->sizes_only ? graph_.limits.chunk_axis(axes.back()->name, length, 1)
                                         : terms.varying_axis(axes.back()->name, length, axes.back()->extent);
  const Term position = terms.add(start, within);
  const std::vector<Term> extents = axes.size() == 1 ? std::vector{total} : extents_of(axes);
  const Term value = terms.substitute(body, terms.positions_at(position, axes, extents));
  if (!padded)
    return terms.reduce(reduction, value, {within},
                        {length->sizes_only ? terms.sub(total, start) : terms.min(terms.sub(total, start), length)});
  return terms.reduce(
      reduction, terms.where(terms.less(position, total), value, terms.identity(reduction, value->type)), {within});
}

Term Split::keep(Term value, const std::vector<Term>& axes) {
  const std::vector<Term> all = with_part(axes);
  writes_.push_back({graph_.add_scratch(name_ + "_parts", value->type, extents_of(all)), all, value});
  return graph_.terms.read(writes_.back().stage, value->type, all);
}

Term Split::merge(Reduction reduction, Term formula) const {
  Terms& terms = graph_.terms;
  const Term each = graph_.limits.chunk_axis(part_->name, part_->extent, 1);
  return terms.reduce(reduction, terms.substitute(formula, {{part_, each}}), {each});
}

Term Split::whole(Reduction reduction, Term value, Term position, const std::vector<Term>& axes) {
  const Term merged = merge(reduction, keep(value, axes));
  return is_arg(reduction) ? graph_.terms.substitute(keep(position, axes), {{part_, merged}}) : merged;
}

}  // namespace lanecast::schedule
