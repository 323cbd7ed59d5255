#include "schedule/contraction/slices.h"

#include <algorithm>

#include "schedule/nest.h"

namespace lanecast::schedule::contraction {
namespace {

constexpr int kLeastDynamicSteps = 8;

Term wanted_slices(Planner& planner, Term tiles, Term steps, int preferred) {
  Terms& terms = planner.terms();
  if (constant_of(tiles) && constant_of(steps)) {
    std::vector<std::int64_t> values;
    for (const int value : {1, std::max(preferred / 2, 1), preferred, preferred * 2}) {
      if (value <= *constant_of(steps) && (values.empty() || values.back() != value)) values.push_back(value);
    }
    return terms.number(planner.choose("slices", preferred, values));
  }
  const Term one = terms.number(1);
  const Term filling = terms.floor_div(terms.number(planner.target().compute_units), terms.max(tiles, one));
  return terms.max(terms.min(filling, terms.floor_div(steps, kLeastDynamicSteps)), one);
}

}  // namespace

std::vector<ir::Expr> grid_position(Lowering& lowering, const std::vector<Term>& counts) {
  std::vector<ir::Expr> places;
  ir::Expr rest = lowering.launch().workgroup();
  for (const Term& term : counts) {
    const ir::Expr count = ir::cast(rest->type.scalar, ir::max(count_of(lowering, term), 1));
    const ir::Expr place = ir::cast(ScalarType::I32, &term == &counts.back() ? rest : rest % count);
    places.push_back(lowering.code().let("place", place, ir::Facts{0, count->facts.high - 1, 0}));
    rest = rest / count;
  }
  return places;
}

void place_span(Lowering& lowering, const Span& span, ir::Expr position) {
  const Runs runs(lowering, span, 1);
  runs.place_inside(position);
  for (Term axis : span.axes) lowering.place(axis, lowering.value_as(ScalarType::I32, runs.at_run(axis)));
}

Slices::Slices(Planner& planner, Term tiles, Term steps, int preferred, Term most_steps)
    : planner_(planner), steps_(steps), length_(steps) {
  Terms& terms = planner.terms();
  const Term one = terms.number(1);
  count_ = one;
  if (!is_constant(most_steps, 0)) {
    const Term even = terms.ceil_div(steps, wanted_slices(planner, tiles, steps, preferred));
    length_ = terms.max(terms.min(even, most_steps), one);
    count_ = terms.max(terms.ceil_div(steps, length_), one);
  }
  several_ = terms.min(terms.add(count_, -1), one);
  slice_ = terms.axis("slice", terms.mul(count_, several_));
}

Slices::Steps Slices::place(Lowering& lowering, ir::Expr slice) const {
  if (may_be_several()) lowering.place(slice_, slice);
  const ir::Expr steps = count_of(lowering, steps_);
  const ir::Expr length = count_of(lowering, length_);
  const ir::Expr first = lowering.code().let("first", slice * length, ir::Facts{0, steps->facts.high - 1, 0});
  return {first,
          lowering.code().let("end", first + ir::min(length, steps - first), ir::Facts{1, steps->facts.high, 0})};
}

void Slices::branch(Lowering& lowering, const std::function<void()>& lone, const std::function<void()>& several) const {
  const auto scoped = [&](const std::function<void()>& body) {
    const Lowering::Scope scope(lowering);
    body();
  };
  if (!may_be_several()) return lone();
  lowering.code().when(
      count_of(lowering, count_) > 1, [&] { scoped(several); }, [&] { scoped(lone); });
}

Slices::Partials Slices::add_partials(const std::string& name, const std::vector<Term>& axes, Term value) const {
  const std::vector<Term> all = joined({slice_}, axes);
  const StageId scratch = planner_.add_scratch(planner_.group_name() + "_" + name, value->type, extents_of(all));
  return {address(planner_.graph(), Write{scratch, all, value}), planner_.terms().read(scratch, value->type, all)};
}

Term Slices::at_slice(Term partial, Term slice) const {
  return planner_.terms().substitute(partial, {{slice_, slice}});
}

Term Slices::merged(Reduction reduction, Term partial) const {
  Terms& terms = planner_.terms();
  const Term own = terms.axis("slice", slice_->extent);
  return terms.reduce(reduction, at_slice(partial, own), {own}, {own->extent});
}

void Slices::finish(const std::vector<Term>& axes, const Write& write) const {
  if (!may_be_several()) return;
  Terms& terms = planner_.terms();
  Nest nest = {"finish", axes, {address(planner_.graph(), write)}};
  // Cutting a dynamic count of slices into segments again would square the size of the plan's formulas.
  nest.may_split = constant_of(count_).has_value();
  if (several_->low == 0) {
    nest.axes[0] = terms.axis(axes[0]->name, terms.mul(axes[0]->extent, several_));
    nest.stores = substitute(terms, nest.stores, {{axes[0], nest.axes[0]}});
  }
  schedule_nest(planner_, nest);
}

}  // namespace lanecast::schedule::contraction
