// How an operand reaches its tiles: copied from where it lies, computed as it loads, or from a copy that is stored
// first.

#include <algorithm>
#include <cmath>

#include "schedule/choose/nest.h"
#include "schedule/choose/tiles.h"
#include "schedule/graph/cost.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

/// A tile's loader gets this share of a nest's speed, since it has few threads to hide its waits.
constexpr double kLoaderEfficiency = 0.35;

/// How many positions along the group's last axis lie close together in memory.
double run_length(Term load, const AxisGroup& group) {
  constexpr double kLongRun = 32;
  const auto last =
      std::find_if(group.axes.rbegin(), group.axes.rend(), [](Term axis) { return !is_constant(axis->extent, 1); });
  if (last == group.axes.rend()) return 0;
  double step = std::abs(static_cast<double>(stride_of(load->operands[0], *last).value_or(0)));
  // Packed elements share an address with their neighbours.
  for (const auto& [atom, factor] : Sum(load->operands[0]).parts) {
    if (step == 0 && factor == 1 && atom->axes == std::vector{*last} && !atom->reads_memory) step = 1;
  }
  return step == 0 ? 0 : std::min(typical((*last)->extent), kLongRun) / (step * step);
}

/// Whether neighbours in memory are rather neighbours along `depth` than along `side`.
bool lies_along_depth(Graph& graph, Term operand, const AxisGroup& side, const AxisGroup& depth) {
  double balance = 0;
  for (Term load : find_all(graph.address(operand), Kind::Load)) {
    if (depends_on(load, side.axes) && depends_on(load, depth.axes))
      balance += run_length(load, depth) - run_length(load, side);
  }
  return balance > 0;
}

/// Whether each run of `lanes` positions of `group` is one aligned piece of memory for this `Load`.
bool loads_whole_runs(Graph& graph, Term load, const AxisGroup& group, int lanes) {
  Terms& terms = graph.terms;
  if (alignment_of(group.size) < lanes) return false;
  const Term run = graph.limits.chunk_axis("run", terms.floor_div(group.size, lanes), lanes);
  const Term lane = terms.lane(lanes);
  const TermMap axes = terms.positions_at(terms.add(terms.mul(run, lanes), lane), group.axes);
  const Term offset = terms.substitute(load->operands[0], axes);
  return stride_of(offset, lane) == 1 && !depends_on(terms.substitute(load->operands[1], axes), lane) &&
         alignment_of(terms.sub(offset, lane)) >= lanes;
}

/// The operand is `read` where `guard` holds, and otherwise 0.
struct GuardedRead {
  Term read = nullptr;
  Term guard = nullptr;
};

std::optional<GuardedRead> as_guarded_read(Terms& terms, Term operand, ScalarType element) {
  Term guard = terms.truth(true);
  while (!operand->has_check) {
    if (operand->kind == Kind::Read && operand->type == element) return GuardedRead{operand, guard};
    if (is_op(operand, Op::Where) && operand->operands[2] == terms.constant(operand->type, 0)) {
      guard = terms.both(guard, operand->operands[0]);
      operand = operand->operands[1];
    } else if (is_op(operand, Op::Cast) && is_float(operand->type) == is_float(element) &&
               (operand->type == element || size_of(operand->type) > size_of(element))) {
      operand = operand->operands[0];
    } else {
      break;
    }
  }
  return std::nullopt;
}

std::optional<OperandSource> as_copy(Graph& graph, const GuardedRead& source, const AxisGroup& side,
                                     const AxisGroup& depth) {
  const ScalarType element = source.read->type;
  const int lanes = elements_in(kCopyBytes, element);
  const Term read = graph.address(source.read);
  if (read->kind != Kind::Load || graph.stages[read->ref].table) return std::nullopt;
  const Term guard = graph.terms.both(graph.address(source.guard), read->operands[1]);
  const Term load = graph.terms.load(read->ref, element, read->operands[0], guard);
  if (load->kind != Kind::Load) return std::nullopt;
  if (loads_whole_runs(graph, load, depth, lanes)) return OperandSource{side, depth, true, lanes, load, true};
  // Matrix units transpose only 16-bit elements.
  if (is_float(element) && loads_whole_runs(graph, load, side, lanes))
    return OperandSource{side, depth, false, lanes, load, true};
  return std::nullopt;
}

/// A window reads each element many times, so it is cheaper to reorder its tensor than to store all that it reads.
std::optional<GuardedRead> reordered(Chooser& chooser, const std::string& role, const GuardedRead& source,
                                     const AxisGroup& depth) {
  Terms& terms = chooser.terms;
  const Term read = source.read;
  const Term inner = depth.axes.back();
  const int lanes = elements_in(kCopyBytes, read->type);
  const std::vector<Term> shape = chooser.graph.stages[read->ref].shape;
  const auto follows = [&](Term subscript) { return depends_on(subscript, inner); };
  const auto place = std::ranges::find(read->operands, inner) - read->operands.begin();
  if (place == std::ssize(shape) || std::ranges::count_if(read->operands, follows) > 1 || follows(source.guard) ||
      alignment_of(shape[place]) < lanes || alignment_of(inner->extent) < lanes ||
      typical_points(read->axes) < 2 * typical_product(shape)) {
    return std::nullopt;
  }
  std::vector<Term> axes;
  for (Term extent : shape) axes.push_back(terms.axis("place", extent));
  const Term element = terms.read(read->ref, read->type, axes);
  std::vector<Term> subscripts = read->operands;
  for (std::vector<Term>* list : {&axes, &subscripts})
    std::rotate(list->begin() + place, list->begin() + place + 1, list->end());
  return GuardedRead{terms.read(store_scratch(chooser, role, axes, element)->ref, read->type, std::move(subscripts)),
                     source.guard};
}

/// Whether to store `value` at its `points` rather than compute it `evaluations` times.
bool should_store(Chooser& chooser, const std::string& role, Term value, double points, double evaluations) {
  const Machine& machine = chooser.machine;
  const double bytes = points * static_cast<double>(size_of(value->type));
  // While the copy stays in the cache it costs little, and lets the tiles load in the background.
  const bool is_cached = bytes * 4 <= static_cast<double>(chooser.target.hardware.cache_bytes);
  const double computing = machine.seconds_to_run(evaluations * (cost_of(value) + 1)) / kLoaderEfficiency;
  return chooser.choose(role + ".stored", is_cached || computing > machine.seconds_to_move(2 * bytes) ? 1 : 0,
                        {0, 1}) != 0;
}

/// The same axes, with one that divides into pieces last, if there is one.
AxisGroup order_for_copies(Terms& terms, std::vector<Term> axes, ScalarType element) {
  const auto divides = [&](Term axis) { return alignment_of(axis->extent) >= elements_in(kCopyBytes, element); };
  const auto last = std::find_if(axes.rbegin(), axes.rend(), divides);
  if (last != axes.rend()) std::rotate(axes.rbegin(), last, last + 1);
  return group_axes(terms, std::move(axes));
}

/// For an operand of several passes, which is `where(part == 0, high, low)`: each part is stored once.
OperandSource source_of_parts(Chooser& chooser, const std::string& role, Term operand, const Product& product,
                              const AxisGroup& side, double reuse) {
  Terms& terms = chooser.terms;
  const Term pass = product.depth.axes[0];
  const Term part = terms.axis("part", terms.number(2));
  const bool has_parts = depends_on(operand, pass);
  const Term own_part = has_parts ? operand->operands[0]->operands[0] : terms.number(0);
  if (has_parts) operand = terms.where(terms.less(part, terms.number(1)), operand->operands[1], operand->operands[2]);
  const double passes = typical(pass->extent) / (has_parts ? 2 : 1);
  OperandSource source =
      matrix_source(chooser, role, operand, group_axes(terms, joined(product.batch.axes, {part})), side,
                    group_axes(terms, {product.depth.axes[1]}), ScalarType::BF16, reuse * passes);
  source.value = terms.substitute(source.value, {{part, own_part}});
  source.depth = group_axes(terms, joined({pass}, source.depth.axes));
  return source;
}

void load_for_units(Chooser& chooser, const std::string& prefix, TilePlan& plan, MatrixTiling& tiling,
                    Purpose purpose) {
  const Product& product = plan.product;
  const ScalarType element = tiling.unit.shape.operand;
  const AxisGroup depth = order_for_copies(chooser.terms, product.depth.axes, element);
  const auto source = [&](const char* role, Term operand, const AxisGroup& side, const AxisGroup& other, int tile) {
    const double reuse = std::ceil(typical(other.size) / tile);
    return tiling.passes > 1
               ? source_of_parts(chooser, prefix + role, operand, product, side, reuse)
               : matrix_source(chooser, prefix + role, operand, product.batch, side, depth, element, reuse);
  };
  plan.left = {source("left", product.left[0].value, product.rows, product.columns, plan.size.columns)};
  plan.right = {source("right", product.right[0].value, product.columns, product.rows, plan.size.rows)};
  const int columns = plan.size.columns / tiling.teams_across;
  // Rows that allow no wide stores are best written by neighbouring threads.
  const bool has_wide_stores = alignment_of(product.columns.size) >= 2 * kCellPair;
  if (plan.right[0].along_depth && columns % kInterleavedColumns == 0 &&
      (has_wide_stores || purpose == Purpose::Stream)) {
    tiling.order = RunOrder::Interleaved;
  } else if (purpose == Purpose::Product && has_wide_stores && columns % (2 * kColumnBlock) == 0) {
    tiling.order = RunOrder::Traded;
  }
}

OperandSource shared_source(Graph& graph, Term operand, const Product& product, const AxisGroup& side) {
  OperandSource source = {side, product.depth, lies_along_depth(graph, operand, side, product.depth), 1,
                          graph.address(operand)};
  for (Term load : find_all(source.value, Kind::Load)) {
    if (loads_whole_runs(graph, load, source.along_depth ? product.depth : side, SharedTiling::kRun))
      source.lanes = SharedTiling::kRun;
  }
  return source;
}

/// Packs the right operands in panels, each one run of memory, and stores left ones that take arithmetic to read.
void pack(Chooser& chooser, const std::string& prefix, Product& product, const SerialTiling& tiling) {
  Terms& terms = chooser.terms;
  const Term column = terms.add(terms.mul(tiling.panel, tiling.place->extent), tiling.place);
  TermMap at_panel = terms.positions_at(terms.min(column, terms.add(product.columns.size, -1)), product.columns.axes);
  at_panel.merge(terms.positions_at(tiling.step, product.depth.axes));
  for (Operand& operand : product.right) {
    const std::vector<Term> axes =
        joined(followed_by(operand.value, product.batch.axes), {tiling.panel, tiling.step, tiling.place});
    operand.value = store_scratch(chooser, prefix + "right", axes, terms.substitute(operand.value, at_panel));
  }
  for (Operand& operand : product.left) {
    if (!operand.value || (operand.value->kind == Kind::Read && product.depth.axes.size() == 1)) continue;
    if (typical(product.columns.size) <= typical(tiling.place->extent) || !can_store(chooser, operand.value)) continue;
    const std::vector<Term> outer = joined(followed_by(operand.value, product.batch.axes), product.rows.axes);
    operand.value = store_scratch(chooser, prefix + "left", joined(outer, product.depth.axes), operand.value);
  }
}

}  // namespace

bool can_store(Chooser& chooser, Term operand) {
  const std::vector<Term> shape = extents_of(operand->axes);
  const Term bytes = chooser.terms.mul(chooser.terms.product(shape), static_cast<std::int64_t>(size_of(operand->type)));
  const auto is_as_large = [&](Term read) {
    return std::ranges::all_of(operand->axes, [&](Term axis) {
      const auto tells = [&](Term at) { return at->axes == std::vector{axis} && !at->reads_memory; };
      return axis->high <= 1 || std::ranges::any_of(read->operands, tells);
    });
  };
  return bytes->low <= chooser.target.max_buffer_bytes &&
         (bytes->high <= 2 * WideInt{chooser.machine.table_budget()} || !chooser.graph.outgrows_arguments(shape, 4) ||
          std::ranges::any_of(find_all(operand, Kind::Read), is_as_large));
}

Term store_scratch(Chooser& chooser, const std::string& role, const std::vector<Term>& axes, Term value) {
  Graph& graph = chooser.graph;
  const StageId scratch = graph.add_scratch(chooser.name + "_" + role, value->type, extents_of(axes));
  // Dynamic sizes for which no buffer holds it are left to a later variant.
  const Term elements = chooser.terms.points(axes);
  if (!constant_of(elements))
    graph.limits.require_at_most(elements,
                                 chooser.target.max_buffer_bytes / static_cast<std::int64_t>(size_of(value->type)));
  choose_nest(chooser, {role, axes, {graph.address(Write{scratch, axes, value})}});
  return chooser.terms.read(scratch, value->type, axes);
}

OperandSource matrix_source(Chooser& chooser, const std::string& role, Term operand, const AxisGroup& batch,
                            const AxisGroup& side, const AxisGroup& depth, ScalarType element, double reuse) {
  Graph& graph = chooser.graph;
  Terms& terms = chooser.terms;
  std::optional<GuardedRead> read = as_guarded_read(terms, operand, element);
  std::optional<OperandSource> copy = read ? as_copy(graph, *read, side, depth) : std::nullopt;
  if (read && !copy) read = reordered(chooser, role, *read, depth);
  if (read && !copy) copy = as_copy(graph, *read, side, depth);
  if (copy) return *copy;

  // The operand as a matrix whose lines are padded with zeros to whole pieces.
  const int lanes = elements_in(kCopyBytes, element);
  const bool along_depth = !is_float(element) || lies_along_depth(graph, operand, side, depth);
  const AxisGroup& lines = along_depth ? side : depth;
  const AxisGroup& places = along_depth ? depth : side;
  const Term line = terms.axis("line", lines.size);
  const Term place = terms.axis("place", terms.mul(terms.ceil_div(places.size, lanes), lanes));
  TermMap axes = terms.positions_at(line, lines.axes);
  axes.merge(terms.positions_at(terms.min(place, terms.add(places.size, -1)), places.axes));
  Term value = terms.cast(element, terms.where(terms.less(place, places.size), terms.substitute(operand, axes),
                                               terms.constant(operand->type, 0)));
  const std::vector<Term> all = joined(followed_by(operand, batch.axes), {line, place});
  const double points = typical_points(all);
  const bool is_stored =
      can_store(chooser, terms.cast(element, operand)) && should_store(chooser, role, value, points, points * reuse);
  if (is_stored) value = store_scratch(chooser, role, all, value);
  return {group_axes(terms, {along_depth ? line : place}),
          group_axes(terms, {along_depth ? place : line}),
          along_depth,
          lanes,
          graph.address(value),
          is_stored};
}

void load_operands(Chooser& chooser, const std::string& prefix, TilePlan& plan, Purpose purpose) {
  Product& product = plan.product;
  if (auto* matrix = std::get_if<MatrixTiling>(&plan.tiling))
    return load_for_units(chooser, prefix, plan, *matrix, purpose);
  if (const auto* serial = std::get_if<SerialTiling>(&plan.tiling)) return pack(chooser, prefix, product, *serial);
  for (const Operand& operand : product.left) {
    if (operand.value) plan.left.push_back(shared_source(chooser.graph, operand.value, product, product.rows));
  }
  for (const Operand& operand : product.right)
    plan.right.push_back(shared_source(chooser.graph, operand.value, product, product.columns));
}

std::vector<Term> loaded_by(const TilePlan& plan) {
  std::vector<Term> loaded;
  for (const auto* sources : {&plan.left, &plan.right}) {
    for (const OperandSource& source : *sources) loaded.push_back(source.value);
  }
  for (const auto* operands : {&plan.product.left, &plan.product.right}) {
    for (const Operand& operand : *operands) {
      if (operand.value && plan.right.empty()) loaded.push_back(operand.value);
    }
  }
  return loaded;
}

}  // namespace lanecast::schedule
