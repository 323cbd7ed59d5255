// One launch in which each workgroup computes a tile of the product, and then the rest of the write from it.

#include <algorithm>
#include <cmath>

#include "schedule/choose/nest.h"
#include "schedule/choose/tiles.h"
#include "schedule/graph/cost.h"
#include "schedule/graph/slabs.h"
#include "schedule/graph/split.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

// Cycles, as measured on an H100.
constexpr double kStartCycles = 2000;
constexpr double kLaunchCycles = 6000;
constexpr double kLoneStepCycles = 150;
constexpr int kMostSlices = 512;
constexpr int kLeastDynamicSteps = 8;
/// Shorter tiles do as well or better where the device deals them out itself.
constexpr double kLeastStepsForTurns = 96;

double tiles_along(const AxisGroup& group, int tile) { return std::ceil(typical(group.size) / tile); }

double cycles_of(const Target& target, const Candidate& candidate, int slices) {
  const Product& product = candidate.plan.product;
  const TileSize& size = candidate.plan.size;
  const double memory_rate = target.hardware.memory_bytes;
  const double tiles =
      typical(product.batch.size) * tiles_along(product.rows, size.rows) * tiles_along(product.columns, size.columns);
  const double steps = std::ceil(tiles_along(product.depth, size.depth) / slices);
  const double cells = static_cast<double>(size.rows) * size.columns;
  const double work = cells * size.depth / candidate.rate;
  const double writing = cells * 2 / memory_rate;
  // Workgroups that share a compute unit hide one another's waits.
  const auto together = [&](double count) {
    const double alone = kStartCycles + steps * std::max(candidate.latency, work + kLoneStepCycles) + writing;
    return count == 0 ? 0 : std::max(alone, count * (steps * work + writing / 2));
  };
  const double each = std::ceil(tiles * slices / target.compute_units);
  const double rounds = std::floor(each / candidate.resident);
  const double computing = rounds * together(candidate.resident) + together(each - rounds * candidate.resident);
  if (slices == 1) return computing;
  return computing + kLaunchCycles + product.cells() * slices * 8 / (memory_rate * target.compute_units);
}

/// The most depth that one workgroup may take.
std::int64_t longest_slice(const Target& target, const Product& product, int chain) {
  std::int64_t depth = Assumptions::kNarrowLimit;
  if (product.reduction == Reduction::Sum && product.body->type == ScalarType::F32)
    depth = std::int64_t{chain} * kMostChains;
  const std::int64_t limit = target.quirks.loop_iteration_limit;
  return limit > 0 ? std::min(depth, limit / 2) : depth;
}

Term wanted_slices(Chooser& chooser, Term tiles, Term steps, int preferred) {
  Terms& terms = chooser.terms;
  if (constant_of(tiles) && constant_of(steps)) {
    std::vector<std::int64_t> values;
    for (const int value : {1, std::max(preferred / 2, 1), preferred, preferred * 2}) {
      if (value <= *constant_of(steps) && (values.empty() || values.back() != value)) values.push_back(value);
    }
    return terms.number(chooser.choose("slices", preferred, values));
  }
  const Term one = terms.number(1);
  const Term filling = terms.floor_div(terms.number(chooser.target.compute_units), terms.max(tiles, one));
  return terms.max(terms.min(filling, terms.floor_div(steps, kLeastDynamicSteps)), one);
}

/// Sets the launch's stride, and gives its workgroups. Only copies in the background can overlap the stores.
Term choose_turns(Chooser& chooser, ProductLaunch& launch, Term tiles) {
  Terms& terms = chooser.terms;
  const TilePlan& plan = launch.tiles;
  const auto* matrix = std::get_if<MatrixTiling>(&plan.tiling);
  const std::int64_t stride = std::int64_t{chooser.target.compute_units} * plan.resident;
  if (!matrix || !matrix->unit.in_background || !plan.left[0].is_copy || !plan.right[0].is_copy ||
      launch.slices.length->high > plan.chain / plan.size.depth || typical(tiles) <= static_cast<double>(stride) ||
      chooser.graph.limits.index_type(terms.mul(terms.add(tiles, stride * kMostTilesInTurn), plan.size.threads)) !=
          ScalarType::I32 ||
      chooser.choose("turns", plan.resident == 1 && typical(launch.slices.length) >= kLeastStepsForTurns ? 1 : 0,
                     {0, 1}) == 0)
    return tiles;
  launch.stride = stride;
  const Term span = terms.number(stride * kMostTilesInTurn);
  return terms.add(terms.mul(terms.floor_div(tiles, span), stride),
                   terms.min(terms.mod(tiles, span), terms.number(stride)));
}

int widest_cell(const Graph& graph, const Group& group) {
  std::size_t bytes = 0;
  for (const Write& write : group.writes) bytes = std::max(bytes, size_of(graph.stages[write.stage].type));
  walk(terms_of(group.writes), [&](Term term) {
    if (term->kind == Kind::Read && is_subset(group.axes, term->axes)) bytes = std::max(bytes, size_of(term->type));
    return term->kind != Kind::Reduce;
  });
  return static_cast<int>(bytes);
}

/// Where neighbours in memory belong to different tiles, as the phases of a transposed convolution do, every store
/// would touch a sector of its own. The tiles then write in their own order, and the nest that this gives turns that.
std::optional<Nest> stage_writes(Chooser& chooser, const Product& product, const Group& group,
                                 std::vector<Write>& writes) {
  constexpr double kSectorBytes = 32;
  Graph& graph = chooser.graph;
  const auto last = std::find_if(group.axes.rbegin(), group.axes.rend(), [](Term axis) { return axis->high > 0; });
  const auto is_whole = [&](const Write& write) {
    return write.subscripts == group.axes && !needs_slabs(graph, chooser.machine, write.stage);
  };
  if (chooser.target.cpu || last == group.axes.rend() || !contains(product.batch.axes, *last) || group.loop ||
      !are_constant(extents_of(group.axes)) || !std::ranges::all_of(writes, is_whole))
    return std::nullopt;
  const double saved = product.cells() * (kSectorBytes - 3.0 * widest_cell(graph, group));
  if (chooser.choose("staged", chooser.machine.seconds_to_move(saved) > 2 * Machine::kLaunchSeconds ? 1 : 0, {0, 1}) ==
      0)
    return std::nullopt;
  const std::vector<Term> axes = joined(joined(product.batch.axes, product.rows.axes), product.columns.axes);
  Nest nest = {"turn", group.axes};
  for (Write& write : writes) {
    const ScalarType type = graph.stages[write.stage].type;
    const StageId staged = graph.add_scratch(chooser.name + "_staged", type, extents_of(axes));
    nest.stores.push_back(graph.address(Write{write.stage, write.subscripts, chooser.terms.read(staged, type, axes)}));
    write = {staged, axes, write.value};
  }
  return nest;
}

}  // namespace

std::size_t offer_tiles(Chooser& chooser, std::span<const TileSize> sizes, std::size_t preferred) {
  std::vector<std::int64_t> values;
  for (const TileSize& size : sizes) values.push_back(size.rows * 1000 + size.columns);
  return static_cast<std::size_t>(std::ranges::find(values, chooser.choose("tile", values[preferred], values)) -
                                  values.begin());
}

std::optional<TilePlan> choose_tile(Chooser& chooser, std::vector<Candidate> candidates, Purpose purpose) {
  if (candidates.empty()) return std::nullopt;
  std::vector<TileSize> sizes;
  for (Candidate& candidate : candidates) {
    TilePlan& plan = candidate.plan;
    sizes.push_back(plan.size);
    const bool may_slice = purpose == Purpose::Product && !is_arg(plan.product.reduction);
    const double most = may_slice ? std::min<double>(tiles_along(plan.product.depth, plan.size.depth), kMostSlices) : 1;
    plan.resident = candidate.resident;
    plan.seconds = HUGE_VAL;
    for (int slices = 1; slices <= most; slices += std::max(1, slices / 4)) {
      const double seconds = cycles_of(chooser.target, candidate, slices) / chooser.target.hardware.cycles_per_second;
      if (seconds >= plan.seconds) continue;
      plan.seconds = seconds;
      plan.slices = slices;
    }
  }
  const auto best = std::ranges::min_element(candidates, {}, [](const Candidate& next) { return next.plan.seconds; });
  return std::move(candidates[offer_tiles(chooser, sizes, static_cast<std::size_t>(best - candidates.begin()))].plan);
}

std::optional<TilePlan> plan_tiles(Chooser& chooser, const Product& product) {
  if (product.twin) return plan_matrix_tiles(chooser, product, Purpose::Product);
  if (chooser.machine.serial_threads()) return plan_serial_tiles(chooser, product, 1);
  if (std::optional<TilePlan> plan = plan_matrix_tiles(chooser, product, Purpose::Product)) return plan;
  return plan_shared_tiles(chooser, product);
}

Slices choose_slices(Chooser& chooser, Term tiles, Term steps, std::optional<int> preferred, Term most_steps) {
  Terms& terms = chooser.terms;
  const Term one = terms.number(1);
  const Term even = preferred ? terms.ceil_div(steps, wanted_slices(chooser, tiles, steps, *preferred)) : steps;
  const Term length = terms.max(terms.min(even, most_steps), one);
  const Term count = !preferred && steps->high <= most_steps->low ? one : terms.max(terms.ceil_div(steps, length), one);
  // A lone slice needs no scratch.
  return {steps, length, count, terms.axis("slice", terms.mul(count, terms.min(terms.add(count, -1), one)))};
}

void finish_slices(Chooser& chooser, const Slices& slices, const Group& group, const std::vector<Write>& writes) {
  Nest nest = nest_of(chooser.graph, {.axes = group.axes, .writes = writes});
  nest.role = "finish";
  nest.condition = chooser.terms.less(chooser.terms.number(1), slices.count);
  // Cutting a dynamic count of slices into segments again would square the size of the plan's formulas.
  nest.may_split = constant_of(slices.count).has_value();
  if (slices.may_be_several()) choose_nest(chooser, nest);
}

bool choose_product(Chooser& chooser, const Group& group) {
  Graph& graph = chooser.graph;
  Terms& terms = chooser.terms;
  std::vector<Write> writes = group.writes;
  const auto replace = [&](const TermMap& fresh) {
    for (Write& write : writes) write.value = terms.replace(write.value, fresh);
  };
  if (chooser.machine.plain) return false;
  std::optional<Product> written = product_in(graph, chooser.target, group.axes, writes);
  if (!written || !suits_tiles(graph, *written)) return false;
  written->is_repaired = writes.size() == 1 && graph.stages[writes[0].stage].is_repaired;
  const bool is_arg_kind = is_arg(written->reduction);
  if (is_arg_kind && written->depth.size->high > longest_slice(chooser.target, *written, 0)) return false;
  std::optional<TilePlan> plan = plan_tiles(chooser, *written);
  if (!plan) return false;
  // Positions are not merged across slices, so a nest's segments do better than a few deep tiles.
  const double cells_each = static_cast<double>(plan->size.rows) * plan->size.columns;
  if (is_arg_kind && 16 * written->cells() < cells_each * chooser.target.compute_units &&
      typical(written->depth.size) > 4096)
    return false;
  plan->cell_bytes = plan->slices > 1 ? 4 : widest_cell(graph, group);
  load_operands(chooser, "", *plan, Purpose::Product);

  const Product& product = plan->product;
  const TileSize& size = plan->size;
  const Term plane =
      terms.mul(terms.ceil_div(product.rows.size, size.rows), terms.ceil_div(product.columns.size, size.columns));
  const Term tiles = terms.mul(plane, product.batch.size);
  const Term most_steps = terms.number(ceil_div(longest_slice(chooser.target, product, plan->chain), size.depth));
  const Slices slices =
      choose_slices(chooser, tiles, terms.ceil_div(product.depth.size, size.depth),
                    is_arg_kind || group.is_repeated ? std::nullopt : std::optional(plan->slices), most_steps);
  replace(product.values);
  const std::optional<Nest> turn =
      slices.may_be_several() ? std::nullopt : stage_writes(chooser, product, group, writes);
  ProductLaunch launch = {*plan, slices, address_all(graph, writes)};
  const Work epilogue = work_of(terms, {group.axes}, terms_of(writes));
  std::vector<Store> stores = launch.whole;
  if (slices.may_be_several()) {
    Split split(graph, chooser.name, slices.slice);
    for (Term result : product.results())
      replace({{result, split.whole(product.reduction, result, nullptr, group.axes)}});
    launch.partial = address_all(graph, split.writes());
    if (slices.count->low > 1) stores.clear();
    stores.insert(stores.end(), launch.partial.begin(), launch.partial.end());
  }

  const auto* matrix = std::get_if<MatrixTiling>(&plan->tiling);
  const int passes = matrix ? matrix->passes() : 0;
  const Term steps = terms.mul(terms.points(group.axes), product.depth.size);
  const std::int64_t each = (std::ssize(find_all(product.body, Kind::Apply)) + 1) * std::ssize(product.results());
  const Term workgroups = choose_turns(chooser, launch, terms.mul(tiles, slices.count));
  chooser.add({launch, "", workgroups, size.threads, terms.add(terms.mul(steps, each), epilogue.operations),
               plan->seconds + chooser.machine.seconds_to_run(epilogue.instructions), passes,
               matrix_note(chooser, *written, passes)},
              stores, loaded_by(*plan));
  finish_slices(chooser, slices, group, writes);
  if (turn) choose_nest(chooser, *turn);
  return true;
}

}  // namespace lanecast::schedule
