#include "schedule/nest.h"

#include <algorithm>
#include <cmath>

#include "schedule/estimate.h"
#include "schedule/nest_shape.h"
#include "schedule/reduction_loop.h"
#include "schedule/segments.h"
#include "schedule/team_launch.h"

namespace lanecast::schedule {
namespace {

bool is_outer(Term reduce, const Nest& nest) {
  return std::all_of(reduce->axes.begin(), reduce->axes.end(), [&](Term axis) { return contains(nest.axes, axis); });
}

/// Makes one axis of neighbours that every access walks as one, so that vectors and tiles may span both.
void merge_axes(Planner& planner, Nest& nest) {
  Terms& terms = planner.terms();
  for (std::size_t n = nest.axes.size(); n-- > 1;) {
    const std::span<const Term> pair = std::span(nest.axes).subspan(n - 1, 2);
    const std::vector<Term> extents = extents_of(pair);
    const Term merged = planner.chunk_axis(pair[1]->name, terms.product(extents), 1);
    const TermMap positions = positions_at(terms, merged, pair, extents);
    std::vector<Store> stores = substitute(terms, nest.stores, positions);
    bool is_divided = false;
    walk(terms_of(stores), [&](Term term) {
      is_divided |= (is_op(term, Op::FloorDiv) || is_op(term, Op::Mod)) && depends_on(term, merged);
      return !is_divided;
    });
    if (is_divided) continue;
    nest.stores = std::move(stores);
    nest.axes[n - 1] = merged;
    nest.axes.erase(nest.axes.begin() + static_cast<std::ptrdiff_t>(n));
  }
}

/// A reduction over several axes walks them in the order in which its largest load lies in memory.
Term in_memory_order(Terms& terms, Term reduce) {
  const std::vector<Term> loads = find_all({&reduce->operands[0], 1}, Kind::Load);
  if (reduce->bound.size() < 2 || loads.empty()) return reduce;
  const Term largest = *std::max_element(
      loads.begin(), loads.end(), [](Term a, Term b) { return typical_points(a->axes) < typical_points(b->axes); });
  const auto distance = [&](Term axis) {
    const Term step =
        terms.sub(terms.substitute(largest->operands[0], {{axis, terms.add(axis, 1)}}), largest->operands[0]);
    return step->sizes_only && !is_constant(step, 0) ? typical(step) : HUGE_VAL;
  };
  std::vector<Term> bound = reduce->bound;
  std::stable_sort(bound.begin(), bound.end(), [&](Term a, Term b) { return distance(a) > distance(b); });
  return terms.reduce(reduce->reduction, reduce->operands[0], bound, extents_of(bound));
}

/// Drops and merges axes, orders reductions' axes, and unrolls short loops within loops, so that what they load can
/// be hoisted and merged.
Nest simplified(Planner& planner, Nest nest) {
  Terms& terms = planner.terms();
  drop_single_axes(terms, nest);
  if (planner.plain()) return nest;
  merge_axes(planner, nest);
  const auto tidy = [&](Term term) {
    if (term->kind != Kind::Reduce) return term;
    return !is_outer(term, nest) && suits_unrolling(term, 64) ? unroll(terms, term) : in_memory_order(terms, term);
  };
  TermMap done;
  for (Store& store : nest.stores) {
    if (store.value->has_reduction) store.value = terms.rewrite(store.value, tidy, done);
  }
  return nest;
}

Rows rows_of(Terms& terms, const Nest& nest, const std::vector<std::vector<Term>>& waves) {
  Rows rows;
  std::vector<Term> reductions;
  for (const std::vector<Term>& wave : waves) reductions.insert(reductions.end(), wave.begin(), wave.end());
  for (Term axis : nest.axes) {
    const bool is_row =
        std::any_of(reductions.begin(), reductions.end(), [&](Term reduce) { return depends_on(reduce, axis); });
    (is_row ? rows.axes : rows.spread).push_back(axis);
  }
  const Term longest = *std::max_element(reductions.begin(), reductions.end(), [](Term a, Term b) {
    return typical_product(bounds_of(a)) < typical_product(bounds_of(b));
  });
  rows.along = longest->bound;
  rows.length = terms.product(bounds_of(longest));
  rows.revisited = waves.size() > 1 || !rows.spread.empty();
  // Layouts for dynamic lengths hold only where every walk along the row has that length.
  const auto is_as_long = [&](Term reduce) { return terms.product(bounds_of(reduce)) == rows.length; };
  rows.is_uniform = std::all_of(reductions.begin(), reductions.end(), is_as_long) &&
                    (rows.spread.empty() || terms.product(extents_of(rows.spread)) == rows.length);
  return rows;
}

/// The stores of a row, whose points along `spread` the team shares out.
void write_spread(Lowering& lowering, const Gait& gait, const std::vector<Term>& spread,
                  const std::vector<Store>& stores) {
  Terms& terms = lowering.terms();
  const std::vector<Term> extents = extents_of(spread);
  const auto write = [&](const Gait& pace, Term first, Term length) {
    sweep(lowering, pace, length, spread.empty() ? "item" : spread.back()->name, false,
          [&](std::span<const Step> steps, ir::Expr) {
            std::vector<Copy> copies;
            for (const Step& step : steps)
              copies.push_back({positions_at(terms, terms.add(first, step.position), spread, extents), step.valid});
            lowering.store(stores_at(terms, stores, copies));
          });
  };
  sweep_with_tail(terms, spread.empty() ? Gait{.team = gait.team} : gait, terms.product(extents), write);
}

void write_launch(Planner& planner, const Nest& nest, const NestShape& shape, const Rows& rows,
                  const LengthClass& lengths) {
  Terms& terms = planner.terms();
  launch_teams(planner, nest, shape, lengths, [&](Lowering& lowering, const Gait& gait, std::span<const Copy> copies) {
    const std::vector<Store> stores = stores_at(terms, nest.stores, copies);
    run_reductions(lowering, terms_of(stores), gait);
    write_spread(lowering, gait, rows.spread, stores);
  });
}

}  // namespace

void drop_single_axes(Terms& terms, Nest& nest) {
  TermMap single;
  for (Term axis : nest.axes) {
    if (is_constant(axis->extent, 1)) single[axis] = terms.number(0);
  }
  std::erase_if(nest.axes, [&](Term axis) { return single.contains(axis); });
  nest.stores = substitute(terms, std::move(nest.stores), single);
}

Nest address(Graph& graph, const Group& group) {
  Nest nest = {.axes = group.axes};
  for (const Write& write : group.writes) {
    Store& store = nest.stores.emplace_back(address(graph, write));
    if (group.pattern == Pattern::Scatter) continue;
    // A result of fewer axes is stored once, at the start of the others.
    for (Term axis : group.axes) {
      if (!contains(write.subscripts, axis))
        store.predicate = graph.terms.both(store.predicate, graph.terms.less(axis, graph.terms.number(1)));
    }
  }
  return nest;
}

void schedule_nest(Planner& planner, const Nest& given) {
  Terms& terms = planner.terms();
  if (is_constant(terms.product(extents_of(given.axes)), 0)) return;
  Nest nest = simplified(planner, given);
  if (!nest.condition) nest.condition = terms.truth(true);
  const Traffic traffic(planner, nest);
  const std::vector<std::vector<Term>> waves =
      reduction_waves(terms_of(nest.stores), [&](Term reduce) { return is_outer(reduce, nest); });
  if (waves.empty()) {
    write_launch(planner, nest, shape_map(planner, nest, traffic), {},
                 {.condition = nest.condition, .role = nest.role});
    return;
  }

  const Rows rows = rows_of(terms, nest, waves);
  const std::vector<LengthClass> classes = length_classes(planner, nest, traffic, rows);
  for (LengthClass lengths : classes) {
    const NestShape shape = shape_rows(planner, nest, traffic, rows, lengths);
    if (!rows.revisited && rows.is_uniform && lengths.may_be_long) {
      const Segments segments = plan_segments(planner, nest, shape, rows.length);
      if (!is_constant(segments.wanted, 0))
        reduce_in_segments(planner, nest, waves.front(), segments, lengths.condition);
      lengths.condition = terms.both(lengths.condition, terms.negation(segments.wanted));
    }
    if (!is_constant(lengths.condition, 0)) write_launch(planner, nest, shape, rows, lengths);
  }
}

}  // namespace lanecast::schedule
