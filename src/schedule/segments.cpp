#include "schedule/segments.h"

#include <algorithm>

#include "schedule/estimate.h"
#include "schedule/shaper.h"

namespace lanecast::schedule {

Segments plan_segments(Planner& planner, const Nest& nest, const NestShape& shape, Term length) {
  Terms& terms = planner.terms();
  const Term one = terms.number(1);
  if (!nest.may_split || !length->sizes_only) return {terms.truth(false)};
  const std::int64_t stride = std::int64_t{shape.team} * shape.gait.lanes;
  const std::int64_t granule = std::max<std::int64_t>(stride * shape.gait.unroll, 16);
  const Term threads =
      terms.max(terms.mul(terms.ceil_div(item_count(terms, shape.tiling), shape.tiling.repeat), shape.team), one);
  const auto load = static_cast<std::int64_t>(full_load(planner));

  // A second launch pays only for threads that would otherwise make dozens of steps.
  const std::int64_t fewest_steps = planner.serial_threads() ? 256 : 8;
  const std::string knob = nest.role.empty() ? "waves" : nest.role + ".waves";
  const bool is_scarce = typical(threads) * 4 <= static_cast<double>(load);
  const std::int64_t waves = is_scarce ? planner.choose(knob, 1, {1, 2, 4, 8}) : 1;
  Term count =
      terms.min(terms.floor_div(terms.number(load * waves), threads), terms.floor_div(length, stride * fewest_steps));
  Term wanted = planner.plain() ? terms.truth(false)
                                : terms.both(terms.less(terms.number(3), count),
                                             terms.less(terms.mul(threads, 4), terms.number(load + 1)));
  if (const std::int64_t limit = planner.target().quirks.loop_iteration_limit; limit > 0) {
    const Term needed = terms.ceil_div(length, stride * (limit / 4));
    count = terms.max(count, needed);
    wanted = terms.either(wanted, terms.less(one, needed));
  }
  const Term granules = terms.max(terms.ceil_div(length, terms.mul(terms.max(count, one), granule)), one);
  const Term segment = terms.mul(planner.as_one_size("granules", granules, length, granule), granule);
  const Term used = terms.where(wanted, terms.ceil_div(length, segment), terms.number(0));
  return {wanted, planner.as_one_size("segments", used, length, granule), segment};
}

Term reduce_segment(Planner& planner, Reduction reduction, Term body, std::span<const Term> axes, Term length,
                    const Segments& segments, Term segment) {
  Terms& terms = planner.terms();
  const Term start = terms.mul(segment, segments.length);
  const Term within = planner.chunk_axis(axes.back()->name, segments.length, 1);
  const std::vector<Term> extents = axes.size() == 1 ? std::vector{length} : extents_of(axes);
  const Term value = terms.substitute(body, positions_at(terms, terms.add(start, within), axes, extents));
  return terms.reduce(reduction, value, {within}, {terms.sub(length, start)});
}

void reduce_in_segments(Planner& planner, const Nest& nest, const std::vector<Term>& reductions,
                        const Segments& segments, Term condition) {
  Terms& terms = planner.terms();
  const Term always = terms.truth(true);
  condition = terms.both(condition, segments.wanted);
  const std::string prefix = nest.role.empty() ? "" : nest.role + "_";
  const Term segment = planner.chunk_axis("segment", segments.count, 1);
  const Term other = planner.chunk_axis("segment", segments.count, 1);
  Nest parts = {.role = prefix + "parts", .axes = {segment}, .condition = condition, .may_split = false};
  parts.axes.insert(parts.axes.end(), nest.axes.begin(), nest.axes.end());
  const std::vector<Term> shape = extents_of(parts.axes);
  const Term offset = terms.flatten(parts.axes, shape);

  const auto keep = [&](Term value) {
    parts.stores.push_back(
        {planner.add_scratch(planner.group_name() + "_parts", value->type, shape), offset, always, value});
    return parts.stores.back().stage;
  };
  const auto kept = [&](StageId stage, Term at) {
    return terms.load(stage, planner.graph().stages[stage].type, terms.substitute(offset, {{segment, at}}), always);
  };
  TermMap finished;
  for (Term reduce : reductions) {
    const Reduction kind = reduce->reduction;
    const auto part = [&](Reduction reduction) {
      return reduce_segment(planner, reduction, reduce->operands[0], reduce->bound, terms.product(bounds_of(reduce)),
                            segments, segment);
    };
    const Reduction extreme = kind == Reduction::ArgMax ? Reduction::Max : Reduction::Min;
    const StageId values = keep(part(is_arg(kind) ? extreme : kind));
    const Term total = terms.reduce(kind, kept(values, other), {other}, {segments.count});
    finished[reduce] =
        is_arg(kind) ? kept(keep(terms.add(part(kind), terms.mul(segment, segments.length))), total) : total;
  }
  schedule_nest(planner, parts);

  Nest rest = {
      .role = prefix + "finish", .axes = nest.axes, .stores = nest.stores, .condition = condition, .may_split = false};
  for (Store& store : rest.stores) store.value = terms.replace(store.value, finished);
  schedule_nest(planner, rest);
}

}  // namespace lanecast::schedule
