// Tiles for ordinary arithmetic: through shared memory on a GPU, and from packed panels on a CPU.

#include <algorithm>
#include <array>
#include <cmath>

#include "schedule/choose/tiles.h"
#include "schedule/graph/cost.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

struct SharedOption {
  int rows;
  int columns;
  SharedTiling tiling;
  int depth;
  double efficiency;  ///< As measured on an H100.
  int resident;
};

constexpr std::array<SharedOption, 13> kSharedOptions = {{
    {128, 128, {16, 8}, 8, 0.71, 2},
    {128, 64, {8, 8}, 16, 0.70, 3},
    {64, 128, {8, 8}, 16, 0.75, 3},
    {96, 64, {12, 4}, 16, 0.63, 3},
    {64, 96, {4, 12}, 16, 0.63, 3},
    {64, 64, {8, 4}, 16, 0.58, 4},
    {128, 32, {8, 4}, 16, 0.52, 4},
    {32, 128, {8, 4}, 16, 0.52, 4},
    {32, 64, {4, 4}, 16, 0.42, 6},
    {32, 32, {4, 4}, 16, 0.38, 10},
    {128, 16, {4, 4}, 16, 0.36, 6},
    {16, 128, {4, 4}, 16, 0.36, 6},
    {16, 32, {4, 4}, 16, 0.28, 12},
}};

/// What AMD's compiler gives a thread beside its cells: operands, addresses, and the next step's loads.
constexpr int kOtherRegisters = 72;
/// And this many more, if an operand takes so many instructions to work out as a sine does.
constexpr int kFormulaRegisters = 40;
constexpr double kLongFormula = 16;
/// A compute unit has about this many, each with registers of its own, and each is busy from two subgroups on.
constexpr int kSimds = 4;
constexpr int kBusySubgroups = 2;
constexpr double kMemoryLatency = 900;
constexpr double kLeastSerialSlice = 4096;
constexpr double kSerialEfficiency = 0.6;

/// Instructions for one step of one cell: a dot product's is one.
double step_cost(const Product& product) { return std::max(1.0, cost_of(product.body)); }

/// Instructions to load an element of each, beyond those of a plain read, which the options' efficiencies count.
double loading_cost(Graph& graph, const std::vector<Operand>& operands) {
  constexpr double kPlainRead = 6;
  double cost = 0;
  for (const Operand& operand : operands) cost += 2 * std::max(cost_of(graph.address(operand.value)) - kPlainRead, 0.0);
  return cost;
}

int registers_for_cells(const Target& target, const Product& product) {
  const auto is_long = [](const Operand& operand) { return cost_of(operand.value) > kLongFormula; };
  const bool has_long_formula =
      std::ranges::any_of(product.left, is_long) || std::ranges::any_of(product.right, is_long);
  // Where registers are very few, spilling some beats loading each operand for very few cells.
  const int spare = std::max(target.hardware.thread_registers - kOtherRegisters, 32);
  return has_long_formula ? spare - kFormulaRegisters : spare;
}

}  // namespace

std::int64_t shared_bytes_of(const TilePlan& plan, int chained) {
  const TileSize& size = plan.size;
  const auto bytes = [](const Operand& operand, int lines, int cells) {
    const ScalarType type = SharedTiling::stored_type(operand.placeholder->type);
    return static_cast<std::int64_t>(size_of(type)) * lines * (cells + SharedTiling::kRun);
  };
  const int lines = SharedTiling::kSlots * size.depth;
  std::int64_t total = 0;
  for (const Operand& left : plan.product.left) total += bytes(left, chained > 0 ? chained : lines, size.rows);
  for (const Operand& right : plan.product.right) total += bytes(right, lines, size.columns);
  return total;
}

double occupancy_of(const Target& target, int threads, int words, std::int64_t shared_bytes) {
  if (target.cpu) return 1;
  const Hardware& hardware = target.hardware;
  const int width = kSimds * std::max(target.subgroup_size, 32);
  const std::int64_t by_registers = hardware.registers / (width * (words + kOtherRegisters)) * width;
  const std::int64_t resident = std::min(by_registers, hardware.shared_bytes / shared_bytes * threads);
  return std::min(static_cast<double>(std::max<std::int64_t>(resident, threads)) / (kBusySubgroups * width), 1.0);
}

std::optional<TilePlan> plan_shared_tiles(Chooser& chooser, const Product& product) {
  const Target& target = chooser.target;
  const Hardware& hardware = target.hardware;
  const double cost = step_cost(product);
  const double slowness =
      product.body->type == ScalarType::F64 ? hardware.f32_multiply_adds / hardware.f64_multiply_adds : 1;
  const int words = static_cast<int>(size_of(SharedTiling::stored_type(product.body->type)) / 4) +
                    (is_arg(product.reduction) ? 1 : 0);
  // Large blocks of cells gain nothing where arithmetic takes the time, and drivers compile them slowly.
  const int most_words = std::min(cost > 2 ? 64 : 128, registers_for_cells(target, product));
  const int most_cells = target.cpu || cost > 8 ? 32 : std::max(most_words / words, 16);
  const auto fits = [&](const TilePlan& plan) { return shared_bytes_of(plan, 0) <= chooser.machine.shared_budget(); };

  const double left_cost = loading_cost(chooser.graph, product.left);
  const double right_cost = loading_cost(chooser.graph, product.right);

  std::vector<Candidate> candidates;
  for (const SharedOption& option : kSharedOptions) {
    const int cells = option.tiling.thread_rows * option.tiling.thread_columns;
    TilePlan plan = {
        product, {option.rows, option.columns, option.depth, option.rows * option.columns / cells}, option.tiling};
    while (plan.size.depth > SharedTiling::kRun && !fits(plan)) plan.size.depth /= 2;
    const auto occupancy = [&](int depth) {
      return occupancy_of(target, plan.size.threads, cells * words, shared_bytes_of(plan, 0) / plan.size.depth * depth);
    };
    if (plan.size.depth > 8 && occupancy(8) > occupancy(plan.size.depth)) plan.size.depth = 8;
    // An oblong block holds as many operands as the next square one.
    if (power_at_least(cells) > most_cells || !fits(plan) || plan.size.threads > chooser.machine.most_threads())
      continue;
    // The fewer workgroups share a compute unit, the less they hide one another's loading.
    const double loading = (left_cost / option.columns + right_cost / option.rows) * 3 / std::min(option.resident, 3);
    const double rate =
        hardware.f32_multiply_adds * occupancy(plan.size.depth) / (slowness * cost / option.efficiency + loading);
    // Wide cells leave room for fewer workgroups than the option was measured with.
    const int room = hardware.registers / plan.size.threads / (cells * words + kOtherRegisters);
    const int resident = words > 1 ? std::clamp(room, 1, option.resident) : option.resident;
    candidates.push_back(
        {std::move(plan), rate * std::sqrt(1.0 * resident / option.resident), kMemoryLatency, resident});
  }
  std::optional<TilePlan> plan = choose_tile(chooser, std::move(candidates), Purpose::Product);
  if (!plan) return plan;

  TileSize& size = plan->size;
  const int preferred = size.depth;
  std::vector<std::int64_t> depths;
  for (const int depth : {8, 16, 32}) {
    size.depth = depth;
    if (fits(*plan)) depths.push_back(depth);
  }
  size.depth = chooser.choose("depth", preferred, depths);
  auto& tiling = std::get<SharedTiling>(plan->tiling);
  // A run longer than one access would have neighbouring threads meet in the same banks.
  if (!target.cpu) tiling.run = std::min(SharedTiling::kRun, elements_in(kCopyBytes, product.body->type));
  const bool can_spread =
      size.threads * 2 <= chooser.machine.most_threads() && tiling.thread_rows % (2 * SharedTiling::kRun) == 0;
  tiling.thread_rows = chooser.choose("thread_rows", tiling.thread_rows, {tiling.thread_rows / (can_spread ? 2 : 1)});
  size.threads = size.rows * size.columns / (tiling.thread_rows * tiling.thread_columns);
  return plan;
}

std::optional<TilePlan> plan_serial_tiles(Chooser& chooser, const Product& product, int least_columns) {
  Terms& terms = chooser.terms;
  const Target& target = chooser.target;
  if (!std::ranges::all_of(product.right, [&](const Operand& operand) { return can_store(chooser, operand.value); }))
    return std::nullopt;
  const int bytes = std::max(static_cast<int>(size_of(product.body->type)), 4);
  const int lanes = std::clamp(target.vector_bytes / bytes, 2, target.max_lanes);
  const int width = SerialTiling::kPanelVectors * lanes;
  const SerialTiling tiling = {lanes, terms.axis("panel", terms.ceil_div(product.columns.size, width)),
                               terms.axis("step", product.depth.size), terms.axis("place", terms.number(width))};
  // Sixteen registers hold twelve sums beside their operands, or fewer if the body needs some.
  int rows = product.is_dot() ? 6 : 4;
  if (least_columns == 1) rows = chooser.choose("thread_rows", rows, {2, 4, 6, 12});
  TilePlan plan = {product, {rows, static_cast<int>(round_up(least_columns, width)), 1, 1}, tiling};
  const double tiles = typical(product.batch.size) * std::ceil(typical(product.rows.size) / rows) *
                       std::ceil(typical(product.columns.size) / plan.size.columns);
  const double depth = typical(product.depth.size);
  plan.slices = std::max(static_cast<int>(std::min(target.compute_units / tiles, depth / kLeastSerialSlice)), 1);
  plan.seconds =
      chooser.machine.seconds_to_run(tiles * rows * plan.size.columns * depth * step_cost(product)) / kSerialEfficiency;
  return plan;
}

}  // namespace lanecast::schedule
