// A team walks along each row. Where rows are too few they are cut into segments, each scanned from nothing, and the
// totals of those before it are added last. A GPU does that in one pass where the rows run along memory.
//
// A sum of floats must not fall where its terms are not negative. So at every level, from a vector's lanes up to blocks
// of segments, a part's total is its last value to the bit, and the next part starts from exactly there.

#include <algorithm>
#include <cmath>

#include "schedule/choose/layout_builder.h"
#include "schedule/graph/split.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

/// One thread adds up to this many segments' totals in turn. More are taken in blocks.
constexpr std::int64_t kMostInTurn = 128;
/// Looks at a total that take about 10 ms.
constexpr int kPatience = 8192;

/// The stores where `inside` holds. Elsewhere they load nothing and raise nothing.
std::vector<Store> only_where(Terms& terms, std::vector<Store> stores, Term inside, Term axis) {
  const auto guard = [&](Term term) {
    const std::vector<Term>& parts = term->operands;
    if (!depends_on(term, axis)) return term;
    if (term->kind == Kind::Load) return terms.load(term->ref, term->type, parts[0], terms.both(inside, parts[1]));
    if (term->kind == Kind::Checked)
      return terms.checked(parts[0], terms.either(parts[1], terms.negation(inside)), parts[2], term->ref);
    if (term->kind != Kind::Scan) return term;
    return terms.scan(term->reduction, terms.where(inside, parts[0], terms.identity(term->reduction, term->type)),
                      axis);
  };
  TermMap done;
  for (Store& store : stores)
    store = {store.stage, store.offset, terms.both(store.predicate, inside), terms.rewrite(store.value, guard, done)};
  return stores;
}

/// Scans the kept `totals` of the segments, and gives what each segment must add, in order.
std::vector<Term> prefixes_of(Chooser& chooser, const Split& split, Reduction kind, Term total, const Rows& rows,
                              Term condition) {
  Graph& graph = chooser.graph;
  Terms& terms = chooser.terms;
  const Term segment = split.part();
  const double count =
      std::min(static_cast<double>(segment->extent->high), chooser.machine.full_load() / typical_points(rows.axes));
  const std::int64_t size = count <= kMostInTurn ? kMostInTurn : std::min(power_at_least(std::sqrt(count)), 256);
  const Term block = graph.limits.chunk_axis("block", terms.ceil_div(segment->extent, size), 1);
  const Term place = terms.axis("place", segment->extent->high < size ? segment->extent : terms.number(size));
  const Term own = terms.add(terms.mul(block, size), place);
  const Term nothing = terms.identity(kind, total->type);
  const Term next = terms.where(terms.less(own, segment->extent), terms.substitute(total, {{segment, own}}), nothing);

  const std::vector<Term> axes = joined({block, place}, rows.axes);
  const StageId stage = graph.add_scratch(chooser.name + "_prefixes", total->type, extents_of(axes));
  const Nest nest = {"prefixes", axes, {graph.address(Write{stage, axes, terms.scan(kind, next, place)})}};
  const NestLayout in_turn = {
      .tiling = {.axes = joined({block}, rows.axes),
                 .slots = chooser.machine.serial_threads() ? 1 : std::min(64, chooser.machine.most_threads())},
      .loop = {.unroll = chooser.target.cpu ? 1 : 16}};
  add_nest(chooser, nest, {place}, in_turn, {.condition = condition, .role = nest.role});

  const auto prefix_at = [&](Term its_block, Term its_place) {
    return terms.read(stage, total->type, joined({its_block, its_place}, rows.axes));
  };
  const Term own_block = terms.floor_div(segment, size);
  const Term earlier = terms.add(terms.mod(segment, terms.number(size)), -1);
  std::vector<Term> prefixes = {
      terms.where(terms.less(earlier, terms.number(0)), nothing, prefix_at(own_block, earlier))};
  const Term before = terms.axis("block", block->extent);
  if (own_block->high > 0)
    prefixes.push_back(terms.reduce(kind, prefix_at(before, terms.number(size - 1)), {before}, {own_block}));
  return prefixes;
}

void scan_in_segments(Chooser& chooser, Nest nest, Term scan, const Rows& rows, NestLayout layout, Term condition,
                      const Segments& segments) {
  Graph& graph = chooser.graph;
  Terms& terms = chooser.terms;
  Split split(graph, chooser.name, graph.limits.chunk_axis("segment", segments.count, 1));
  const Term within = graph.limits.chunk_axis(rows.along[0]->name, segments.length, 1);
  const Term position = terms.add(terms.mul(split.part(), segments.length), within);
  const TermMap in_segment = {{rows.along[0], position}};
  const Term inside = terms.less(position, rows.length);
  const Term own = terms.scan(scan->reduction, terms.substitute(scan->operands[0], in_segment), within);
  layout.tiling.axes.insert(layout.tiling.axes.begin(), split.part());
  layout.tiling.rounds = 1;

  const Term total = split.keep(own, rows.axes);
  Nest totals = {.stores = only_where(terms, address_all(graph, split.writes()), inside, within)};
  totals.stores[0].predicate = terms.less(terms.add(segments.length, -2), within);
  add_nest(chooser, totals, {within}, layout, {.condition = condition, .role = "totals"});

  Term whole = own;
  for (Term prefix : prefixes_of(chooser, split, scan->reduction, total, rows, condition))
    whole = terms.combine(scan->reduction, graph.address(prefix), whole);
  for (Store& store : nest.stores) store.value = terms.replace(store.value, {{scan, whole}});
  nest.stores = only_where(terms, substitute(terms, nest.stores, in_segment), inside, within);
  add_nest(chooser, nest, {within}, layout, {.condition = condition, .role = "segments"});
}

bool scan_in_one_pass(Chooser& chooser, Nest nest, Term scan, const Rows& rows, NestLayout layout, Term condition,
                      int natural_lanes) {
  Graph& graph = chooser.graph;
  Terms& terms = chooser.terms;
  const std::vector<Term> roots = terms_of(nest.stores);
  const std::size_t bytes = size_of(scan->type);
  if (chooser.target.cpu || layout.team <= LookBackLaunch::kRadix || chooser.target.subgroup_size == 0 || bytes < 4 ||
      std::ranges::any_of(roots, [](Term root) { return root->has_reduction || root->has_loop; }) ||
      find_all(roots, Kind::Scan).size() > 1 || graph.limits.index_type(terms.points(nest.axes)) != ScalarType::I32 ||
      chooser.choose("one_pass", 1, {0, 1}) == 0)
    return false;
  // A lone row's segments start aligned whatever its length.
  if (const int lanes = std::min(natural_lanes, 8); rows.axes.empty() && alignment_of(rows.length) < lanes)
    layout.loop.lanes = lanes;
  layout.loop.straight_steps = chooser.choose(
      "steps", std::min(power_at_most(128.0 / static_cast<double>(bytes) / layout.loop.lanes), 8), powers(2, 16));
  const std::int64_t length = std::int64_t{layout.team} * layout.loop.lanes * layout.loop.straight_steps;
  const Term segment =
      graph.limits.chunk_axis("segment", terms.ceil_div(rows.length, length), static_cast<int>(length));
  const Term within = terms.axis(rows.along[0]->name, terms.number(length));
  const Term position = terms.add(terms.mul(segment, length), within);
  layout.tiling = {.axes = joined(rows.axes, {segment})};

  LookBackLaunch launch = {{{}, {within}, layout}};
  const Term items = terms.points(layout.tiling.axes);
  const auto pieces = static_cast<std::int64_t>(bytes / LookBackLaunch::kPieceBytes);
  Term words = terms.add(items, 1);
  const Term own =
      terms.scan(scan->reduction, terms.substitute(scan->operands[0], {{rows.along[0], position}}), within);
  Term whole = own;
  for (std::int64_t each = 1; each <= segment->high || launch.levels.empty(); each *= LookBackLaunch::kRadix) {
    const Term in_row = terms.mul(terms.ceil_div(segment->extent, each), pieces);
    const Term row = terms.flatten(rows.axes, extents_of(rows.axes));
    launch.levels.push_back({terms.add(words, terms.mul(row, in_row)), terms.placeholder(scan->type)});
    words = terms.add(words, terms.mul(terms.points(rows.axes), in_row));
    whole = terms.combine(scan->reduction, launch.levels.back().prefix, whole);
  }
  for (Store& store : nest.stores) store.value = terms.replace(store.value, {{scan, whole}});
  launch.is_inside = terms.less(position, rows.length);
  launch.nest.stores =
      only_where(terms, substitute(terms, nest.stores, {{rows.along[0], position}}), launch.is_inside, within);
  launch.scan = find_all(terms_of(launch.nest.stores), Kind::Scan).at(0);
  launch.patience = chooser.choose("patience", kPatience, {0, kPatience});

  launch.board = graph.add_scratch(chooser.name + "_board", ScalarType::U32, {words});
  const Term word = terms.axis("word", words);
  const Store clearing = {launch.board, word, terms.truth(true), terms.constant(ScalarType::U32, 0)};
  choose_nest(chooser, {"board", {word}, {clearing}, condition});
  std::vector<Store> stores = launch.nest.stores;
  stores.push_back(clearing);
  const Term gave_up = terms.load(launch.board, ScalarType::U32, terms.number(0), terms.truth(true));
  const Work work = work_of(terms, {layout.tiling.axes, {within}}, terms_of(launch.nest.stores));
  chooser.add({launch, "segments", terms.where(condition, items, terms.number(0)), layout.team, work.operations,
               chooser.machine.seconds_to_run(work.instructions)},
              stores, {gave_up});
  launch.mends = true;
  launch.patience = kPatience;
  chooser.add({.work = launch,
               .role = "mend",
               .workgroups = terms.where(condition, terms.number(1), terms.number(0)),
               .threads = layout.team,
               .operations = terms.number(0),
               .guard = terms.test(Op::NotEqual, {gave_up, clearing.value})},
              stores, {gave_up});
  chooser.launches.back().bytes = terms.number(0);
  chooser.launches.back().seconds = Machine::kLaunchSeconds;
  return true;
}

}  // namespace

void choose_scan(Chooser& chooser, const Nest& given) {
  Terms& terms = chooser.terms;
  if (is_constant(terms.points(given.axes), 0)) return;
  Nest nest = given;
  drop_single_axes(terms, nest);
  const std::vector<Term> scans = find_all(terms_of(nest.stores), Kind::Scan);
  const Term along = scans.empty() ? nullptr : scans[0]->operands[1];
  if (!along || along->kind != Kind::Axis) {
    // It was simplified away, or has one step.
    const auto first_step = [](Term term) { return term->kind == Kind::Scan ? term->operands[0] : term; };
    TermMap done;
    for (Store& store : nest.stores) store.value = terms.rewrite(store.value, first_step, done);
    choose_nest(chooser, nest);
    return;
  }
  if (scans[0]->reduction == Reduction::Sort) return choose_sort(chooser, nest);
  Rows rows = {.axes = nest.axes, .along = {along}, .length = along->extent};
  std::erase(rows.axes, along);
  const Traffic traffic(chooser, nest);
  for (LengthClass lengths : length_classes(chooser, nest, traffic, rows)) {
    const NestLayout layout = lay_out_scan(chooser, nest, traffic, rows, lengths, along != nest.axes.back());
    if (lengths.may_be_long && !layout.loop.is_consecutive) {
      const Segments segments = plan_segments(chooser, nest, layout, rows.length);
      const Term condition = terms.both(lengths.condition, segments.wanted);
      if (!is_constant(segments.wanted, 0) &&
          !scan_in_one_pass(chooser, nest, scans[0], rows, layout, condition, traffic.natural_lanes()))
        scan_in_segments(chooser, nest, scans[0], rows, layout, condition, segments);
      lengths.condition = terms.both(lengths.condition, terms.negation(segments.wanted));
    }
    add_nest(chooser, nest, rows.along, layout, lengths);
  }
}

}  // namespace lanecast::schedule
