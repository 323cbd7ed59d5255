// Tiles for matrix units.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "schedule/choose/operand_parts.h"
#include "schedule/choose/tiles.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

/// A unit rounds once for each of its products, not for each term, so it takes longer chains.
constexpr int kLongestMatrixChain = 8192;
constexpr double kCopyLatency = 1000;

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
  MatrixPlanner(Chooser& chooser, const Product& product, const Unit& unit, int passes, Purpose purpose)
      : chooser_(chooser),
        target_(chooser.target),
        product_(product),
        unit_(unit),
        passes_(passes),
        purpose_(purpose) {}

  std::optional<TilePlan> plan() {
    const double peak = chooser_.machine.matrix_rate();
    std::vector<Candidate> candidates;
    using Options = std::span<const MatrixOption>;
    for (const MatrixOption& option : unit_.in_background ? Options(kBackgroundOptions) : Options(kSubgroupOptions)) {
      std::optional<TilePlan> plan = plan_for(option);
      if (!plan) continue;
      const PipelineShape pipeline = std::get<MatrixTiling>(plan->tiling).pipeline;
      const int ahead = pipeline.in_background ? std::max(pipeline.slots - 1, 1) : 1;
      candidates.push_back({std::move(*plan), peak * option.efficiency, kCopyLatency / ahead, option.resident});
    }
    std::optional<TilePlan> plan = choose_tile(chooser_, std::move(candidates), purpose_);
    if (plan) offer_knobs(plan->size, std::get<MatrixTiling>(plan->tiling).pipeline);
    return plan;
  }

 private:
  bool fits(const TileSize& size, const PipelineShape& pipeline) const {
    return (operand_bytes(unit_, size.rows, size.depth) + operand_bytes(unit_, size.columns, size.depth)) *
               pipeline.slots <=
           tile_budget(chooser_.machine, unit_, size.threads);
  }

  int least_slots() const { return target_.background_copies ? 2 : 1; }
  int line_depth() const { return elements_in(kLineBytes, unit_.shape.operand); }

  std::optional<TilePlan> plan_for(const MatrixOption& option) const {
    const MatrixShape& shape = unit_.shape;
    const int teams = option.teams_down * option.teams_across;
    TileSize size = {option.rows * std::min(shape.m, 16) / 16, option.columns * shape.n / 16, line_depth(),
                     teams * unit_.team};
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

    const int cells = size.rows * size.columns / size.threads;
    const int most_cells = purpose_ == Purpose::Stream ? 64 : (target_.hardware.thread_registers + 1) / 2;
    if (!fits(size, pipeline) || cells > most_cells || size.threads > chooser_.machine.most_threads() ||
        size.rows < teams / teams_across * shape.m) {
      return std::nullopt;
    }
    return TilePlan{product_, size, MatrixTiling{unit_, teams_across, pipeline, RunOrder::Pairs, passes_},
                    {},       {},   kLongestMatrixChain};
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
  int passes_;
  Purpose purpose_;
};

/// A wide operand beside a narrow one, as passes over their parts: high × high, and each low × the other's high.
/// An operand's `part` is an axis of its own, which its source replaces by a formula of the pass.
std::optional<Product> in_passes(Graph& graph, Product product) {
  Terms& terms = graph.terms;
  const std::array<Term*, 2> operands = {&product.left[0].value, &product.right[0].value};
  if (product.body->type != ScalarType::F32 || product.depth.size->high < kLeastSplitDepth ||
      std::ranges::none_of(operands, [&](Term* operand) { return is_narrow(graph, *operand); }))
    return std::nullopt;
  const auto is_whole = [&](Term* operand) { return is_exact_in(graph, *operand, ScalarType::BF16); };
  const std::int64_t passes = 3 - std::ranges::count_if(operands, is_whole);
  const Term pass = terms.axis("pass", terms.number(passes));
  // Both operands must number the depth alike, so it is padded to whole pieces here.
  const Term size = product.depth.size;
  const Term place = terms.axis("place", terms.mul(terms.ceil_div(size, 8), 8));
  const TermMap positions = terms.positions_at(terms.min(place, terms.add(size, -1)), product.depth.axes);
  std::int64_t low_pass = 0;
  for (Term* operand : operands) {
    const bool stays_whole = is_whole(operand);
    *operand =
        terms.where(terms.less(place, size), terms.substitute(*operand, positions), terms.real(ScalarType::F32, 0));
    if (stays_whole) continue;
    const auto [high, low] = passes == 2 ? parts_of_one_sign(graph, *operand) : parts_of(graph, *operand);
    const Term part = ++low_pass == 1 ? terms.mod(pass, terms.number(2)) : terms.floor_div(pass, 2);
    *operand = terms.where(terms.test(Op::Equal, {part, terms.number(0)}), high, low);
  }
  product.depth = group_axes(terms, {pass, place});
  return product;
}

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
  if (unit && target.background_products && chooser.machine.most_threads() >= kBackgroundTeam &&
      chooser.choose("background", 1, {0, 1}) != 0) {
    unit->shape.m = kBackgroundRows;
    unit->team = kBackgroundTeam;
    unit->in_background = true;
  }
  return unit;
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
  if (const std::optional<Unit> unit = find_unit(chooser, {product.left[0].value, product.right[0].value}))
    return MatrixPlanner(chooser, product, *unit, 1, purpose).plan();
  const std::optional<Product> split = in_passes(chooser.graph, product);
  const std::optional<Unit> unit =
      split ? find_unit(chooser, {split->left[0].value, split->right[0].value}) : std::nullopt;
  if (!unit) return std::nullopt;
  const auto passes = static_cast<int>(*constant_of(split->depth.axes[0]->extent));
  return MatrixPlanner(chooser, *split, *unit, passes, purpose).plan();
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
