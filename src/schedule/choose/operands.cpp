// How an operand reaches its tiles: copied from where it lies, computed as it loads, or from a copy that is stored
// first.

#include <algorithm>
#include <cmath>

#include "schedule/choose/nest.h"
#include "schedule/choose/tiles.h"
#include "schedule/graph/cost.h"
#include "schedule/graph/operand_parts.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

/// A tile's loader gets this share of a nest's speed, since it has few threads to hide its waits.
constexpr double kLoaderEfficiency = 0.35;
/// Where a copy too would pass through registers, matrix tiles wait on shared memory, and that hides half of it. Even
/// so, any arithmetic holds up the stores for about this many instructions.
constexpr double kHiddenShare = 0.5;
constexpr double kLeastLoaderCost = 3.3;
/// In instructions: what hides behind a plain tile's arithmetic, and a load that shares no cache line with its
/// neighbours.
constexpr double kCheapOperand = 12;
constexpr double kScatteredLoadCost = 16;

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
  Term guard = nullptr;  ///< It holds the read's checks.
};

std::optional<GuardedRead> as_guarded_read(Terms& terms, Term operand, ScalarType element) {
  Term guard = terms.truth(true);
  std::vector<Term> checks;
  while (operand->kind != Kind::Read) {
    if (operand->kind == Kind::Checked) {
      checks.push_back(operand);
      operand = operand->operands[0];
    } else if (is_op(operand, Op::Where) && operand->operands[2] == terms.constant(operand->type, 0)) {
      guard = terms.both(guard, operand->operands[0]);
      operand = operand->operands[1];
    } else if (is_op(operand, Op::Cast) && is_float(operand->type) == is_float(element) &&
               (operand->type == element || size_of(operand->type) > size_of(element))) {
      operand = operand->operands[0];
    } else {
      return std::nullopt;
    }
  }
  for (Term check : checks) guard = terms.checked(guard, check->operands[1], check->operands[2], check->ref);
  return operand->type == element ? std::optional(GuardedRead{operand, guard}) : std::nullopt;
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

/// Neither its side nor its depth runs along memory.
bool is_scattered(Term load, const AxisGroup& side, const AxisGroup& depth) {
  return depends_on(load, side.axes) && depends_on(load, depth.axes) && !load->operands[0]->reads_memory &&
         std::max(run_length(load, side), run_length(load, depth)) < 1;
}

/// A window reads each element many times, so it is cheaper to reorder its tensor than to store all that it reads. It
/// is also cheaper than scattered loads.
std::optional<GuardedRead> reordered(Chooser& chooser, const std::string& role, const GuardedRead& source,
                                     const AxisGroup& side, const AxisGroup& depth) {
  Terms& terms = chooser.terms;
  const Term read = source.read;
  const Term inner = depth.axes.back();
  const int lanes = elements_in(kCopyBytes, read->type);
  const std::vector<Term> shape = chooser.graph.stages[read->ref].shape;
  const auto follows = [&](Term subscript) { return depends_on(subscript, inner); };
  const auto place = std::ranges::find(read->operands, inner) - read->operands.begin();
  if (place == std::ssize(shape) || std::ranges::count_if(read->operands, follows) > 1 || follows(source.guard) ||
      alignment_of(shape[place]) < lanes || alignment_of(inner->extent) < lanes ||
      typical_points(read->axes) <
          (is_scattered(chooser.graph.address(read), side, depth) ? 0.5 : 2) * typical_product(shape)) {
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

/// Whether to store a copy of `bytes` rather than have tiles' loaders run that many `instructions`.
bool should_store(Chooser& chooser, const std::string& role, double bytes, double instructions, bool is_cheap = false) {
  const Machine& machine = chooser.machine;
  const bool pays = machine.seconds_to_run(instructions) / kLoaderEfficiency >
                    machine.seconds_to_move(2 * bytes) + Machine::kLaunchSeconds;
  return chooser.choose(role + ".stored", is_cheap || pays ? 1 : 0, {0, 1}) != 0;
}

/// The depth, with an axis that divides into pieces last if there is one, unless both operands can be copied as it is.
AxisGroup order_for_copies(Graph& graph, const Product& product, ScalarType element) {
  const auto is_copied = [&](const Operand& operand, const AxisGroup& side) {
    const std::optional<GuardedRead> read = as_guarded_read(graph.terms, operand.value, element);
    return read && as_copy(graph, *read, side, product.depth);
  };
  std::vector<Term> axes = product.depth.axes;
  const auto divides = [&](Term axis) { return alignment_of(axis->extent) >= elements_in(kCopyBytes, element); };
  const auto last = std::find_if(axes.rbegin(), axes.rend(), divides);
  if (last == axes.rend() || last == axes.rbegin() ||
      (is_copied(product.left[0], product.rows) && is_copied(product.right[0], product.columns)))
    return product.depth;
  std::rotate(axes.rbegin(), last, last + 1);
  return group_axes(graph.terms, std::move(axes));
}

/// A copy's `Load` gives anything where it is not made.
Term as_value(Terms& terms, const OperandSource& source) {
  const Term load = source.value;
  return source.is_copy && load->kind == Kind::Load
             ? terms.where(load->operands[1], load, terms.constant(load->type, 0))
             : load;
}

void load_for_units(Chooser& chooser, const std::string& prefix, TilePlan& plan, MatrixTiling& tiling,
                    Purpose purpose) {
  const Product& product = plan.product;
  const ScalarType element = tiling.unit.shape.operand;
  const auto parts_on = [&](std::size_t side) {
    const Term operand = (side == 0 ? product.left : product.right)[0].value;
    if (tiling.parts[side] == 1) return std::vector{operand};
    if (product.twin) return std::vector{operand, product.twin->operand};
    const bool is_rounded = element == ScalarType::F16 ||
                            (product.is_repaired && suits_bf16_pairs(chooser.graph, chooser.target,
                                                                     product.left[0].value, product.right[0].value));
    return is_rounded ? half_parts(chooser.graph, operand, element, tiling.direct_run == 0)
                      : parts_of(chooser.graph, operand, 2, tiling.parts[1 - side]);
  };
  const AxisGroup depth = tiling.direct_run > 0 ? product.depth : order_for_copies(chooser.graph, product, element);
  plan.left = matrix_sources(chooser, prefix + "left", parts_on(0), product.batch, product.rows, depth, element,
                             std::ceil(typical(product.columns.size) / plan.size.columns));
  if (tiling.direct_run > 0) {
    for (OperandSource& part : plan.left) part.value = as_value(chooser.terms, part);
    for (Term part : parts_on(1)) plan.right.push_back({product.columns, depth, true, 1, chooser.graph.address(part)});
    return;
  }
  plan.right = matrix_sources(chooser, prefix + "right", parts_on(1), product.batch, product.columns, depth, element,
                              std::ceil(typical(product.rows.size) / plan.size.rows));
  // What is computed as it loads waits in registers, so more workgroups serve it better than more slots.
  if (!plan.left[0].is_copy || !plan.right[0].is_copy)
    tiling.pipeline = {std::min(tiling.pipeline.slots, 2), tiling.pipeline.in_background};
  if (element == ScalarType::F64) return;
  std::vector<TiledOperand> operands;
  for (OperandSource& part : plan.left) operands.push_back({&part, plan.size.rows, plan.size.depth});
  for (OperandSource& part : plan.right) operands.push_back({&part, plan.size.columns, plan.size.depth});
  // With two slots a box is asked for only a step ahead, and gains nothing.
  if (tiling.unit.in_background) choose_boxes(chooser, prefix, operands, tiling.pipeline.slots > 2 ? plan.seconds : 0);
  const int columns = plan.size.columns / tiling.teams_across;
  // Rows that allow no wide stores are best written by neighbouring threads.
  const std::int64_t alignment = alignment_of(product.columns.size);
  const bool has_wide_stores = alignment >= 2 * kCellPair;
  std::vector<std::int64_t> runs = {kCellPair};
  if (purpose == Purpose::Product && !has_wide_stores && columns % kSpreadColumns == 0 &&
      chooser.target.subgroup_size >= kSpreadColumns)
    runs.insert(alignment * plan.cell_bytes < kCopyBytes / 2 ? runs.end() : runs.begin(), 1);
  if (purpose == Purpose::Product && has_wide_stores && columns % (2 * kColumnBlock) == 0)
    runs.push_back(2 * kCellPair);
  const auto can_interleave = [](const OperandSource& part) { return part.along_depth && !part.box; };
  if (std::ranges::all_of(plan.right, can_interleave) && columns % kInterleavedColumns == 0 &&
      (has_wide_stores || purpose == Purpose::Stream))
    runs.push_back(4 * kCellPair);
  // A run longer than one access would have each access touch only parts of its sectors. A loader that computes gains
  // more than that by interleaving.
  const auto fits = [&](std::int64_t run) {
    return run <= kCellPair || run * plan.cell_bytes <= kCopyBytes || !plan.right[0].is_copy;
  };
  const int run = chooser.choose(prefix + "run", *std::find_if(runs.rbegin(), runs.rend(), fits), runs);
  tiling.order = run == 1               ? RunOrder::Spread
                 : run == kCellPair     ? RunOrder::Pairs
                 : run == 2 * kCellPair ? RunOrder::Traded
                                        : RunOrder::Interleaved;
}

/// The operand is first stored if it is a long formula, or if neither its side nor its depth runs along memory.
OperandSource shared_source(Chooser& chooser, const std::string& role, Term operand, const Product& product,
                            const AxisGroup& side, double reuse) {
  Graph& graph = chooser.graph;
  double cost = element_cost(operand) > kCheapOperand ? element_cost(operand) : 0;
  for (Term load : find_all(graph.address(operand), Kind::Load)) {
    if (is_scattered(load, side, product.depth)) cost += kScatteredLoadCost;
  }
  const std::vector<Term> axes =
      followed_by(operand, joined(joined(product.batch.axes, product.depth.axes), side.axes));
  const double points = typical_points(axes);
  if (cost > 0 && reuse > 1 && is_subset(operand->axes, axes) && can_store(chooser, operand) &&
      should_store(chooser, role, points * static_cast<double>(size_of(operand->type)),
                   points * std::ceil(reuse) * cost))
    operand = store_scratch(chooser, role, axes, operand);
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

bool lies_along_depth(Graph& graph, Term operand, const AxisGroup& side, const AxisGroup& depth) {
  double balance = 0;
  for (Term load : find_all(graph.address(operand), Kind::Load)) {
    if (depends_on(load, side.axes) && depends_on(load, depth.axes))
      balance += run_length(load, depth) - run_length(load, side);
  }
  return balance > 0;
}

bool is_plain_read(Terms& terms, Term operand, ScalarType element) {
  return as_guarded_read(terms, operand, element).has_value();
}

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

std::vector<OperandSource> matrix_sources(Chooser& chooser, const std::string& role, const std::vector<Term>& parts,
                                          const AxisGroup& batch, const AxisGroup& side, const AxisGroup& depth,
                                          ScalarType element, double reuse) {
  Graph& graph = chooser.graph;
  Terms& terms = chooser.terms;
  std::vector<OperandSource> sources;
  for (Term part : parts) {
    std::optional<GuardedRead> read = as_guarded_read(terms, part, element);
    std::optional<OperandSource> copy = read ? as_copy(graph, *read, side, depth) : std::nullopt;
    if (read && !copy && parts.size() == 1) read = reordered(chooser, role, *read, side, depth);
    if (read && !copy) copy = as_copy(graph, *read, side, depth);
    if (copy) sources.push_back(*copy);
  }
  if (sources.size() == parts.size()) return sources;
  sources.clear();

  const Term part = terms.axis("part", terms.number(std::ssize(parts)));
  const Term operand =
      parts.size() == 1 ? parts[0] : terms.where(terms.less(part, terms.number(1)), parts[0], parts[1]);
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
  const std::vector<Term> all = joined(followed_by(operand, joined(batch.axes, {part})), {line, place});
  const double bytes = typical_points(all) * static_cast<double>(size_of(element));
  const double evaluations = typical_points(all) / typical(part->extent) * reuse;
  // While the copy stays in the cache it costs little, and lets the tiles load in the background.
  const bool is_cheap = bytes * 4 <= static_cast<double>(chooser.target.hardware.cache_bytes);
  double cost = element_cost(value) + 1;
  if (!chooser.target.background_copies) cost = std::max(cost * (1 - kHiddenShare), kLeastLoaderCost);
  const bool is_stored = can_store(chooser, terms.cast(element, operand)) &&
                         should_store(chooser, role, bytes, evaluations * cost, is_cheap);
  if (is_stored) value = store_scratch(chooser, role, all, value);
  while (sources.size() < parts.size()) {
    sources.push_back({group_axes(terms, {along_depth ? line : place}), group_axes(terms, {along_depth ? place : line}),
                       along_depth, lanes,
                       graph.address(terms.substitute(value, {{part, terms.number(std::ssize(sources))}})), is_stored});
  }
  return sources;
}

void load_operands(Chooser& chooser, const std::string& prefix, TilePlan& plan, Purpose purpose) {
  Product& product = plan.product;
  if (auto* matrix = std::get_if<MatrixTiling>(&plan.tiling))
    return load_for_units(chooser, prefix, plan, *matrix, purpose);
  if (const auto* serial = std::get_if<SerialTiling>(&plan.tiling)) return pack(chooser, prefix, product, *serial);
  for (const Operand& operand : product.left) {
    if (operand.value)
      plan.left.push_back(shared_source(chooser, prefix + "left", operand.value, product, product.rows,
                                        typical(product.columns.size) / plan.size.columns));
  }
  for (const Operand& operand : product.right)
    plan.right.push_back(shared_source(chooser, prefix + "right", operand.value, product, product.columns,
                                       typical(product.rows.size) / plan.size.rows));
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
