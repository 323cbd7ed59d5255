// Tiles for matrix units.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "schedule/choose/tiles.h"
#include "schedule/graph/cost.h"
#include "schedule/graph/operand_parts.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

constexpr double kCopyLatency = 1000;
/// Of their speed, what background products keep where shared memory holds only two steps.
constexpr double kTwoSlotsShare = 0.85;

/// Sizes are for a unit of 16 × 16 or for background products, and shrink with a smaller unit.
struct MatrixOption {
  int rows;
  int columns;
  int teams_down;
  int teams_across;
  int slots;          ///< For background copies.
  double efficiency;  ///< As measured on an H100, over the units' peak.
  int resident;
};

constexpr std::array<MatrixOption, 8> kSubgroupOptions = {{
    {128, 128, 2, 2, 3, 0.42, 2},
    {128, 64, 4, 1, 3, 0.30, 3},
    {64, 128, 2, 2, 3, 0.32, 3},
    {64, 64, 2, 2, 4, 0.24, 4},
    {64, 32, 4, 1, 4, 0.16, 5},
    {32, 64, 2, 2, 4, 0.16, 5},
    {32, 32, 2, 1, 4, 0.12, 6},
    {16, 64, 1, 2, 4, 0.10, 6},
}};

constexpr std::array<MatrixOption, 6> kBackgroundOptions = {{
    {128, 256, 2, 1, 4, 0.95, 1},
    {256, 128, 2, 1, 4, 0.92, 1},
    {128, 128, 2, 1, 3, 0.66, 2},
    {128, 64, 2, 1, 3, 0.48, 3},
    {64, 128, 1, 1, 3, 0.48, 3},
    {64, 64, 1, 1, 4, 0.36, 3},
}};

class MatrixPlanner {
 public:
  MatrixPlanner(Chooser& chooser, const Product& product, const Unit& unit, std::array<int, 2> parts, Purpose purpose)
      : chooser_(chooser), target_(chooser.target), product_(product), unit_(unit), parts_(parts), purpose_(purpose) {}

  std::optional<TilePlan> plan() {
    // Doubles are so slow that any large tile keeps their units busy.
    const bool is_double = unit_.shape.operand == ScalarType::F64;
    const double peak = is_double ? 4 * target_.hardware.f64_multiply_adds
                                  : chooser_.machine.matrix_rate() / (parts_[0] + parts_[1] - 1);
    std::vector<Candidate> candidates;
    using Options = std::span<const MatrixOption>;
    for (const MatrixOption& option : unit_.in_background ? Options(kBackgroundOptions) : Options(kSubgroupOptions)) {
      std::optional<TilePlan> plan = plan_for(option);
      if (!plan) continue;
      const PipelineShape pipeline = std::get<MatrixTiling>(plan->tiling).pipeline;
      const int ahead = pipeline.in_background ? std::max(pipeline.slots - 1, 1) : 1;
      const auto room = static_cast<int>(target_.hardware.shared_bytes / bytes_of(plan->size, pipeline));
      const bool is_starved = unit_.in_background && !fits(plan->size, {3, true});
      const double efficiency = option.efficiency * (is_starved ? kTwoSlotsShare : 1);
      candidates.push_back(
          {std::move(*plan), peak * efficiency, kCopyLatency / ahead, std::clamp(room, 1, option.resident)});
    }
    std::optional<TilePlan> plan = choose_tile(chooser_, std::move(candidates), purpose_);
    if (plan) offer_knobs(plan->size, std::get<MatrixTiling>(plan->tiling).pipeline);
    return plan;
  }

 private:
  bool fits(const TileSize& size, const PipelineShape& pipeline) const {
    return bytes_of(size, pipeline) <= tile_budget(chooser_.machine, unit_, size.threads);
  }

  std::int64_t bytes_of(const TileSize& size, const PipelineShape& pipeline) const {
    return pipeline.slots * (parts_[0] * operand_bytes(unit_, size.rows, size.depth) +
                             parts_[1] * operand_bytes(unit_, size.columns, size.depth));
  }

  int least_slots() const { return target_.background_copies ? 2 : 1; }
  int line_depth() const { return elements_in(kLineBytes, unit_.shape.operand); }

  std::optional<TilePlan> plan_for(const MatrixOption& option) const {
    const MatrixShape& shape = unit_.shape;
    const int teams = option.teams_down * option.teams_across;
    TileSize size = {option.rows * std::min(shape.m, 16) / 16, option.columns * shape.n / 16, line_depth(),
                     teams * unit_.team};
    const int products = product_.twin ? 2 : 1;
    if (product_.twin) (product_.twin->is_right ? size.columns : size.rows) /= 2;
    const int teams_across = purpose_ == Purpose::Stream ? 1 : option.teams_across;
    PipelineShape pipeline = {least_slots() == 1 ? 1 : option.slots, target_.background_copies};
    if (!unit_.in_background) {
      const int least_depth = std::max(shape.k, line_depth() / 4);
      while (size.depth > least_depth && size.depth >= 2 * typical(product_.depth.size)) size.depth /= 2;
    }
    const double steps = std::ceil(typical(product_.depth.size) / size.depth);
    pipeline.slots = std::clamp(static_cast<int>(std::min(steps, 8.0)), least_slots(), pipeline.slots);
    while (!fits(size, pipeline) && pipeline.slots > least_slots()) --pipeline.slots;
    while (!fits(size, pipeline) && !unit_.in_background && size.depth > shape.k) size.depth /= 2;

    const int cells =
        products * size.rows * size.columns / size.threads * static_cast<int>(size_of(shape.accumulator) / 4);
    const int most_cells = purpose_ == Purpose::Stream ? 64 : (target_.hardware.thread_registers + 1) / 2;
    if (!fits(size, pipeline) || cells > most_cells || size.threads > chooser_.machine.most_threads() ||
        size.rows % (teams / teams_across * shape.m) != 0 ||
        size.columns % (unit_.in_background ? kBackgroundRows : teams_across * shape.n) != 0) {
      return std::nullopt;
    }
    const MatrixTiling tiling = {unit_, teams_across, pipeline, RunOrder::Pairs, parts_, products};
    return TilePlan{product_, size, tiling, {}, {}, kLongestMatrixChain / tiling.passes()};
  }

  void offer_knobs(TileSize& size, PipelineShape& pipeline) const {
    const auto offer = [&](const char* knob, int& field, std::initializer_list<int> values) {
      const int preferred = field;
      std::vector<std::int64_t> possible;
      for (const int value : values) {
        field = value;
        if (fits(size, pipeline)) possible.push_back(value);
      }
      field = chooser_.choose(knob, preferred, possible);
    };
    if (!unit_.in_background) offer("depth", size.depth, {std::max(line_depth() / 2, unit_.shape.k), line_depth()});
    if (pipeline.in_background) {
      offer("slots", pipeline.slots, {2, 3, 4, 5, 6});
    } else {
      offer("slots", pipeline.slots, {1, 2});
    }
    if (unit_.in_background && pipeline.slots > 2) {
      pipeline.lag = pipeline.slots > 3 ? 1 : 0;
      offer("lag", pipeline.lag, {0, 1});
    }
  }

  Chooser& chooser_;
  const Target& target_;
  const Product& product_;
  Unit unit_;
  std::array<int, 2> parts_;
  Purpose purpose_;
};

std::string describe(Graph& graph, Term operand) {
  const std::vector<Term> reads = find_all(operand, Kind::Read);
  if (reads.empty()) return "an operand";
  const Term largest = *std::ranges::max_element(reads, {}, [](Term read) { return typical_points(read->axes); });
  return fmt::format("{}'{}'", operand == largest ? "" : "the operand made from ", graph.stages[largest->ref].name);
}

}  // namespace

std::optional<Unit> find_unit(Chooser& chooser, const std::vector<Term>& operands) {
  const Target& target = chooser.target;
  const int team = target.subgroup_size;
  const auto suits = [&](const MatrixShape& shape) {
    const auto is_held = [&](Term operand) { return is_exact_in(chooser.graph, operand, shape.operand); };
    const auto is_tile_step = [](int size) { return size == 8 || size == 16; };
    return team >= kRowTeam && is_tile_step(shape.m) && is_tile_step(shape.n) && shape.m * kRowTeam % team == 0 &&
           (is_tile_step(shape.k) || shape.k == 32) && shape.k % elements_in(kCopyBytes, shape.operand) == 0 &&
           shape.accumulator == cell_type(shape.operand) && std::ranges::all_of(operands, is_held);
  };
  std::optional<Unit> unit;
  for (const MatrixShape& shape : target.matrix_shapes) {
    if (suits(shape) && (!unit || shape.m * shape.n > unit->shape.m * unit->shape.n)) unit = Unit{shape, team};
  }
  return unit;
}

Unit widest_unit(Chooser& chooser, Unit unit, double side) {
  if (chooser.target.background_products && unit.shape.operand != ScalarType::F64 &&
      chooser.machine.most_threads() >= kBackgroundTeam &&
      chooser.choose("background", side > kBackgroundRows / 2.0 ? 1 : 0, {0, 1}) != 0) {
    unit.shape.m = kBackgroundRows;
    unit.team = kBackgroundTeam;
    unit.in_background = true;
  }
  return unit;
}

std::optional<Unit> find_unit_for_parts(Chooser& chooser, Term left, Term right, Term depth) {
  Graph& graph = chooser.graph;
  if (left->type != ScalarType::F32 || depth->high < kLeastSplitDepth ||
      (!is_narrow(graph, left) && !is_narrow(graph, right)))
    return std::nullopt;
  return find_unit(chooser, {chooser.terms.cast(ScalarType::F32, chooser.terms.placeholder(ScalarType::BF16))});
}

std::int64_t tile_budget(const Machine& machine, const Unit& unit, int threads) {
  // Views need room to be aligned.
  const int alignment = unit.in_background ? kLineBytes * kSwizzledLines : 0;
  return machine.shared_budget() - alignment -
         exchange_bytes(machine.target, threads, unit.shape.m, std::max(unit.shape.n, unit.shape.k));
}

std::int64_t operand_bytes(const Unit& unit, int cells, int depth) {
  const std::int64_t elements = std::max(cells * (depth + unit.padding()), depth * (cells + unit.padding()));
  return elements * static_cast<std::int64_t>(size_of(unit.shape.operand));
}

std::optional<TilePlan> plan_matrix_tiles(Chooser& chooser, const Product& product, Purpose purpose) {
  if (!product.is_dot() || chooser.target.matrix_shapes.empty()) return std::nullopt;
  Graph& graph = chooser.graph;
  const Term left = product.left[0].value;
  const Term right = product.right[0].value;
  const double side = std::max(typical(product.rows.size), typical(product.columns.size));
  const auto plan_on = [&](const std::optional<Unit>& unit, std::array<int, 2> parts) -> std::optional<TilePlan> {
    if (!unit) return std::nullopt;
    std::optional<TilePlan> direct =
        purpose == Purpose::Product ? plan_direct_tiles(chooser, product, *unit, parts) : std::nullopt;
    return direct ? direct : MatrixPlanner(chooser, product, widest_unit(chooser, *unit, side), parts, purpose).plan();
  };
  if (const std::optional<Product::Twin>& twin = product.twin)
    return plan_on(find_unit(chooser, {left, right, twin->operand}), {twin->is_right ? 1 : 2, twin->is_right ? 2 : 1});
  if (const std::optional<Unit> unit = find_unit(chooser, {left, right})) return plan_on(unit, {1, 1});
  if (product.is_repaired && suits_half_parts(graph, left, right)) {
    const bool is_left_whole = is_narrow(graph, left);
    if (const std::optional<Unit> unit = find_unit(chooser, {is_left_whole ? left : right}))
      return plan_on(unit, {is_left_whole ? 1 : 2, is_left_whole ? 2 : 1});
  }
  return plan_on(find_unit_for_parts(chooser, left, right, product.depth.size),
                 {count_parts(graph, left), count_parts(graph, right)});
}

std::string matrix_note(Chooser& chooser, const Product& product, int passes) {
  Graph& graph = chooser.graph;
  if (passes == 1) return {};
  if (chooser.target.matrix_shapes.empty()) return "the target has no matrix units";
  if (product.reduction != Reduction::Sum || !is_op(product.body, Op::Mul))
    return "matrix units only sum products; put any mask or other operation on one operand, or behind the sum";
  if (!product.is_dot())
    return "regrouping its factors could overflow; bracket them as two operands, or move a scale behind the sum";
  const std::array operands = {product.left[0].value, product.right[0].value};
  const std::string_view type = name_of(product.body->type);
  if (!is_float(product.body->type))
    return fmt::format("matrix units take integers that fit i8, and these are {}", type);
  const auto is_wide = [&](Term operand) { return !is_narrow(graph, operand); };
  if (product.body->type == ScalarType::F64) return "the target's matrix units do not take f64";
  if (std::ranges::none_of(operands, is_wide))
    return "no type of the matrix units holds both operands; cast them to the same one, f16 or bf16";
  if (std::ranges::all_of(operands, is_wide))
    return fmt::format("both operands are {}, and keep that accuracy; cast them to f16 or bf16", type);
  const bool is_first = is_wide(operands[0]);
  return fmt::format("{} is {}, and keeps its accuracy; cast it, as in {}(…)",
                     describe(graph, operands[is_first ? 0 : 1]), type,
                     is_exact_in(graph, operands[is_first ? 1 : 0], ScalarType::F16) ? "f16" : "bf16");
}

}  // namespace lanecast::schedule
