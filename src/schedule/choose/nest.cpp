#include "schedule/choose/nest.h"

#include <algorithm>
#include <cmath>

#include "schedule/choose/layout_builder.h"
#include "schedule/choose/reduction_blocks.h"
#include "schedule/graph/cost.h"
#include "schedule/graph/split.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

/// Makes one axis of neighbours that every access walks as one, so that vectors and tiles may span both.
void merge_axes(Chooser& chooser, Nest& nest) {
  Terms& terms = chooser.terms;
  for (std::size_t n = nest.axes.size(); n-- > 1;) {
    const std::span<const Term> pair = std::span(nest.axes).subspan(n - 1, 2);
    // A window's taps would then lie too far apart for one vector to share them.
    if (pair[0] == nest.sliding && pair[1]->high >= 4) continue;
    const std::vector<Term> extents = extents_of(pair);
    const Term merged = chooser.graph.limits.chunk_axis(pair[1]->name, terms.product(extents), 1);
    const TermMap positions = terms.positions_at(merged, pair, extents);
    std::vector<Store> stores = substitute(terms, nest.stores, positions);
    if (divides_axis(terms_of(stores), merged)) continue;
    if (contains(pair, nest.sliding)) nest.sliding = merged;
    nest.stores = std::move(stores);
    nest.axes[n - 1] = merged;
    nest.axes.erase(nest.axes.begin() + static_cast<std::ptrdiff_t>(n));
  }
}

/// A reduction over several axes walks them in the order in which its largest load lies in memory.
Term in_memory_order(Terms& terms, Term reduce) {
  const std::vector<Term> loads = find_all(reduce->operands[0], Kind::Load);
  if (reduce->bound.size() < 2 || loads.empty() || !has_whole_extents(reduce)) return reduce;
  const Term largest = *std::max_element(
      loads.begin(), loads.end(), [](Term a, Term b) { return typical_points(a->axes) < typical_points(b->axes); });
  const auto distance = [&](Term axis) {
    const Term step =
        terms.sub(terms.substitute(largest->operands[0], {{axis, terms.add(axis, 1)}}), largest->operands[0]);
    return step->sizes_only && !is_constant(step, 0) ? typical(step) : HUGE_VAL;
  };
  std::vector<Term> bound = reduce->bound;
  std::stable_sort(bound.begin(), bound.end(), [&](Term a, Term b) { return distance(a) > distance(b); });
  return terms.reduce(reduce->reduction, reduce->operands[0], bound);
}

/// Drops and merges axes, orders reductions' axes, and unrolls short loops within loops, so that what they load can
/// be hoisted and merged.
Nest simplified(Chooser& chooser, Nest nest) {
  Terms& terms = chooser.terms;
  drop_single_axes(terms, nest);
  if (chooser.machine.plain) return nest;
  const auto tidy = [&](Term term) {
    if (term->kind != Kind::Reduce) return term;
    if (!is_subset(term->axes, nest.axes) && suits_unrolling(term, 64)) return unroll(terms, term);
    return in_memory_order(terms, term);
  };
  TermMap done;
  for (Store& store : nest.stores) {
    if (store.value->has_reduction) store.value = terms.rewrite(store.value, tidy, done);
  }
  unroll_blocks(chooser, nest);
  merge_axes(chooser, nest);
  return nest;
}

/// Rows whose length comes from data are taken to share out the smallest tensor that they walk.
Term expected_length(Graph& graph, Term reduce, Term length) {
  Terms& terms = graph.terms;
  const bool is_from_data = (length->reads_memory || !find_all(length, Kind::Scalar).empty()) && typical(length) > 0;
  Term least = nullptr;
  for (Term load : is_from_data ? find_all(reduce->operands[0], Kind::Load) : std::vector<Term>()) {
    std::vector<Term> rows = reduce->axes;
    std::erase_if(rows, [&](Term axis) { return !depends_on(load, axis) && !depends_on(length, axis); });
    if (stride_of(load->operands[0], reduce->bound[0]).value_or(0) == 0) continue;
    const Term share =
        terms.floor_div(terms.product(graph.stages[load->ref].shape), terms.max(terms.points(rows), terms.number(1)));
    least = least ? terms.min(least, share) : share;
  }
  return least ? terms.max(least, terms.number(static_cast<std::int64_t>(kTypicalVaryingExtent))) : nullptr;
}

Rows rows_of(Graph& graph, const Nest& nest, const std::vector<std::vector<Term>>& waves) {
  Terms& terms = graph.terms;
  Rows rows;
  std::vector<Term> reductions;
  for (const std::vector<Term>& wave : waves) reductions.insert(reductions.end(), wave.begin(), wave.end());
  for (Term axis : nest.axes) {
    const bool is_row =
        std::any_of(reductions.begin(), reductions.end(), [&](Term reduce) { return depends_on(reduce, axis); });
    (is_row ? rows.axes : rows.spread).push_back(axis);
  }
  const Term longest = *std::max_element(reductions.begin(), reductions.end(), [](Term a, Term b) {
    return std::pair(typical_product(bounds_of(a)), a->axes.size()) <
           std::pair(typical_product(bounds_of(b)), b->axes.size());
  });
  rows.along = longest->bound;
  rows.length = terms.product(bounds_of(longest));
  rows.expected = expected_length(graph, longest, rows.length);
  rows.revisited = waves.size() > 1 || !rows.spread.empty();
  // Layouts for dynamic lengths hold only where every walk along the row has that length.
  const auto is_as_long = [&](Term reduce) { return terms.product(bounds_of(reduce)) == rows.length; };
  rows.is_uniform = std::all_of(reductions.begin(), reductions.end(), is_as_long) &&
                    (rows.spread.empty() || terms.points(rows.spread) == rows.length);
  return rows;
}

/// Where `condition` holds, stores each segment's part of the nest's `reductions`, which are of one length, and
/// finishes the nest from those in a second, ordered launch.
void reduce_in_segments(Chooser& chooser, const Nest& nest, const std::vector<Term>& reductions,
                        const Segments& segments, Term condition) {
  Terms& terms = chooser.terms;
  Split split(chooser.graph, chooser.name, chooser.graph.limits.chunk_axis("segment", segments.count, 1));
  TermMap finished;
  for (Term reduce : reductions) {
    const Reduction kind = reduce->reduction;
    const auto part = [&](Reduction reduction) {
      return split.reduce_part(reduction, reduce->operands[0], reduce->bound, terms.product(bounds_of(reduce)),
                               segments.length);
    };
    const Term value = part(!is_arg(kind) ? kind : kind == Reduction::ArgMax ? Reduction::Max : Reduction::Min);
    const Term position = is_arg(kind) ? terms.add(part(kind), terms.mul(split.part(), segments.length)) : nullptr;
    finished[reduce] = chooser.graph.address(split.whole(kind, value, position, nest.axes));
  }
  const std::string prefix = nest.role.empty() ? "" : nest.role + "_";
  choose_nest(chooser, {prefix + "parts", split.with_part(nest.axes), address_all(chooser.graph, split.writes()),
                        condition, false, nest.sliding != nullptr, nest.sliding});
  Nest rest = {prefix + "finish", nest.axes, nest.stores, condition, false};
  for (Store& store : rest.stores) store.value = terms.replace(store.value, finished);
  choose_nest(chooser, rest);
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

Nest nest_of(Graph& graph, const Group& group) {
  Nest nest = {group.is_start ? "start" : "", group.axes, address_all(graph, group.writes)};
  for (std::size_t n = 0; n < nest.stores.size() && group.pattern != Pattern::Scatter; ++n) {
    // A result of fewer axes is stored once, at the start of the others.
    for (Term axis : group.axes) {
      if (std::ranges::any_of(group.writes[n].subscripts, [&](Term at) { return depends_on(at, axis); })) continue;
      nest.stores[n].predicate =
          graph.terms.both(nest.stores[n].predicate, graph.terms.less(axis, graph.terms.number(1)));
    }
  }
  return nest;
}

std::vector<Store> address_all(Graph& graph, const std::vector<Write>& writes) {
  std::vector<Store> stores;
  for (const Write& write : writes) stores.push_back(graph.address(write));
  return stores;
}

Segments plan_segments(Chooser& chooser, const Nest& nest, const NestLayout& layout, Term length) {
  Terms& terms = chooser.terms;
  const Term one = terms.number(1);
  if (!nest.may_split || !length->sizes_only) return {terms.truth(false)};
  const std::int64_t stride = std::int64_t{layout.team} * layout.loop.lanes;
  const std::int64_t granule = std::max<std::int64_t>(stride * layout.loop.unroll, 16);
  const Term items = ItemGrid(terms, layout.tiling).items;
  const Term threads = terms.max(terms.mul(terms.ceil_div(items, layout.tiling.repeat), layout.team), one);
  const auto load = static_cast<std::int64_t>(chooser.machine.full_load());

  // A second launch pays only for threads that would otherwise make dozens of steps.
  const std::int64_t fewest_steps = chooser.machine.serial_threads() ? 256 : 8;
  const std::string knob = nest.role.empty() ? "waves" : nest.role + ".waves";
  const bool is_scarce = typical(threads) * 4 <= static_cast<double>(load);
  const std::int64_t waves = is_scarce ? chooser.choose(knob, 1, {1, 2, 4, 8}) : 1;
  Term count =
      terms.min(terms.floor_div(terms.number(load * waves), threads), terms.floor_div(length, stride * fewest_steps));
  Term wanted = chooser.machine.plain ? terms.truth(false)
                                      : terms.both(terms.less(terms.number(3), count),
                                                   terms.less(terms.mul(threads, 4), terms.number(load + 1)));
  if (const std::int64_t limit = chooser.target.quirks.loop_iteration_limit; limit > 0) {
    const Term needed = terms.ceil_div(length, stride * (limit / 4));
    count = terms.max(count, needed);
    wanted = terms.either(wanted, terms.less(one, needed));
  }
  IndexLimits& limits = chooser.graph.limits;
  const Term granules = terms.max(terms.ceil_div(length, terms.mul(terms.max(count, one), granule)), one);
  const Term segment = terms.mul(limits.as_one_size("granules", granules, length, granule), granule);
  const Term used = terms.where(wanted, terms.ceil_div(length, segment), terms.number(0));
  return {wanted, limits.as_one_size("segments", used, length, granule), segment};
}

void add_nest(Chooser& chooser, const Nest& nest, const std::vector<Term>& spread, const NestLayout& layout,
              const LengthClass& lengths) {
  Terms& terms = chooser.terms;
  if (is_constant(lengths.condition, 0)) return;
  const Term workgroups = terms.where(lengths.condition, ItemGrid(terms, layout.tiling).workgroups, terms.number(0));
  const Work work = work_of(terms, {layout.tiling.axes, spread, layout.tiling.unrolled}, terms_of(nest.stores));
  chooser.add({NestLaunch{nest.stores, spread, layout}, lengths.role, workgroups, layout.threads(), work.operations,
               chooser.machine.seconds_to_run(work.instructions)},
              nest.stores);
}

void choose_nest(Chooser& chooser, const Nest& given) {
  Terms& terms = chooser.terms;
  if (is_constant(terms.points(given.axes), 0)) return;
  Nest nest = simplified(chooser, given);
  if (!nest.condition) nest.condition = terms.truth(true);
  const Traffic traffic(chooser, nest);
  const std::vector<std::vector<Term>> waves =
      reduction_waves(terms_of(nest.stores), [&](Term reduce) { return is_subset(reduce->axes, nest.axes); });
  if (waves.empty()) {
    add_nest(chooser, nest, {}, lay_out_map(chooser, nest, traffic), {.condition = nest.condition, .role = nest.role});
    return;
  }

  const Rows rows = rows_of(chooser.graph, nest, waves);
  const bool has_scan = std::ranges::any_of(terms_of(nest.stores), &TermNode::has_scan);
  for (LengthClass lengths : length_classes(chooser, nest, traffic, rows)) {
    const NestLayout layout = has_scan
                                  ? lay_out_scan(chooser, nest, traffic, rows, lengths, !runs_along_rows(traffic, rows))
                                  : lay_out_rows(chooser, nest, traffic, rows, lengths);
    if (!rows.revisited && rows.is_uniform && lengths.may_be_long && !has_scan) {
      Segments segments = plan_segments(chooser, nest, layout, rows.expected ? rows.expected : rows.length);
      if (rows.expected && segments.count)
        segments.length =
            terms.ceil_div(terms.max(rows.length, terms.number(0)), terms.max(segments.count, terms.number(1)));
      if (!is_constant(segments.wanted, 0))
        reduce_in_segments(chooser, nest, waves.front(), segments, terms.both(lengths.condition, segments.wanted));
      lengths.condition = terms.both(lengths.condition, terms.negation(segments.wanted));
    }
    add_nest(chooser, nest, rows.spread, layout, lengths);
  }
}

}  // namespace lanecast::schedule
