// Tiles for matrix units. The workgroup's teams form a grid, and each keeps a block of accumulators.

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>

#include "schedule/contraction/cost.h"
#include "schedule/contraction/matrix_parts.h"
#include "schedule/estimate.h"

namespace lanecast::schedule::contraction {
namespace {

/// A unit rounds once for each of its products, not for each term, so it takes longer chains.
constexpr int kLongestMatrixChain = 8192;

struct MatrixPlan {
  Unit unit;
  CopySource left;
  CopySource right;
  TileSize size;
  int teams_across = 1;
  PipelineShape pipeline = {};
  RunOrder order = RunOrder::Pairs;
};

class MatrixTiles final : public Tiles {
 public:
  MatrixTiles(Lowering& lowering, const MatrixPlan& plan)
      : plan_(plan),
        writer_(lowering, plan.unit),
        rows_(plan.size.rows * plan.teams_across * plan.unit.team / plan.size.threads),
        columns_(plan.size.columns / plan.teams_across),
        corner_{writer_.team() / plan.teams_across * rows_, writer_.team() % plan.teams_across * columns_},
        sums_(writer_, "sum", ir::MatrixUse::Accumulator, rows_, columns_,
              plan.unit.in_background ? columns_ : plan.unit.shape.n),
        left_(writer_, ir::MatrixUse::Left, plan.left, {plan.size.rows, plan.size.depth, plan.pipeline.slots},
              plan.unit.shape.m),
        right_(writer_, ir::MatrixUse::Right, plan.right,
               {plan.size.columns, plan.size.depth, plan.pipeline.slots, plan.order == RunOrder::Interleaved},
               sums_.width()),
        layout_(sums_.layout(corner_, plan.order)) {}

  const CellLayout& layout() const override { return layout_; }

  Cells reduce(const Corner& corner, ir::Expr first, ir::Expr end) override {
    Lowering& lowering = writer_.lowering();
    const ir::Expr last = (count_of(lowering, plan_.left.depth.size) - 1) / plan_.size.depth;
    Pipeline pipeline(lowering, plan_.pipeline, first, end, [&](const Request& request) {
      const ir::Expr depth = lowering.code().let("next", ir::min(request.step, last)) * plan_.size.depth;
      const ir::Expr is_wanted = plan_.pipeline.in_background ? request.is_wanted : ir::Expr();
      Deposit left = left_.fetch(corner.row, depth, request.slot, is_wanted);
      return in_turn({std::move(left), right_.fetch(corner.column, depth, request.slot, is_wanted)});
    });
    sums_.clear();
    const auto add_step = [&](ir::Expr step) {
      const ir::Expr slot = pipeline.arrive(step);
      if (!plan_.unit.in_background) pipeline.prefetch(step);
      multiply(slot);
      if (plan_.unit.in_background) pipeline.prefetch(step);
      writer_.await(sums_.all(), plan_.pipeline.lag);
      pipeline.leave();
    };
    lowering.code().loop("step", first, end, 1, add_step, 1);
    writer_.await(sums_.all(), 0);
    pipeline.drain();
    return cells_of(sums_.unpack(plan_.order));
  }

 private:
  void multiply(ir::Expr slot) {
    const MatrixShape& shape = plan_.unit.shape;
    writer_.start(sums_.all());
    for (int depth = 0; depth < plan_.size.depth; depth += shape.k) {
      multiply_grid(
          writer_, sums_,
          [&](std::size_t row) { return left_.take(row, slot, corner_.row + static_cast<int>(row) * shape.m, depth); },
          [&](std::size_t column) {
            return right_.take(0, slot, corner_.column + static_cast<int>(column) * sums_.width(), depth);
          });
    }
    writer_.commit();
  }

  MatrixPlan plan_;
  MatrixWriter writer_;
  int rows_;
  int columns_;
  Corner corner_;
  MatrixGrid sums_;
  OperandTile left_;
  OperandTile right_;
  CellLayout layout_;
};

/// Sizes are for a unit of 16 × 16 or for background products, and shrink with a smaller unit.
struct MatrixOption {
  int rows;
  int columns;
  int teams_down;
  int teams_across;
  int slots;  ///< For background copies.
  double efficiency;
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

constexpr double kPeakRate = 4096;
constexpr double kCopyLatency = 1000;

class MatrixPlanner {
 public:
  MatrixPlanner(Planner& planner, const Product& product, const Unit& unit, Purpose purpose)
      : planner_(planner), target_(planner.target()), product_(product), unit_(unit), purpose_(purpose) {}

  std::optional<TilePlan> plan() {
    Terms& terms = planner_.terms();
    const ScalarType element = unit_.shape.operand;
    const Span depth = order_for_copies(terms, product_.depth, element);
    const Term left = product_.left[0].value;
    const Term right = product_.right[0].value;
    if (!can_copy(planner_, left, product_.batch, product_.rows, depth, element) ||
        !can_copy(planner_, right, product_.batch, product_.columns, depth, element)) {
      return std::nullopt;
    }
    std::vector<MatrixPlan> plans;
    std::vector<Candidate> candidates;
    using Options = std::span<const MatrixOption>;
    for (const MatrixOption& option : unit_.in_background ? Options(kBackgroundOptions) : Options(kSubgroupOptions)) {
      const std::optional<MatrixPlan> plan = plan_for(option);
      if (!plan) continue;
      const int ahead = plan->pipeline.in_background ? std::max(plan->pipeline.slots - 1, 1) : 1;
      plans.push_back(*plan);
      candidates.push_back({plan->size, kPeakRate * option.efficiency, kCopyLatency / ahead, option.resident});
    }
    if (plans.empty()) return std::nullopt;

    const Choice choice = choose_tile(planner_, product_, candidates, purpose_);
    MatrixPlan plan = plans[choice.candidate];
    offer_knobs(plan);
    plan.left = plan_copies(planner_, "left", left, product_.batch, product_.rows, depth, element);
    plan.right = plan_copies(planner_, "right", right, product_.batch, product_.columns, depth, element);
    plan.order = order_for(plan);
    const auto start = [plan](Lowering& lowering) { return std::make_unique<MatrixTiles>(lowering, plan); };
    return TilePlan{plan.size, start, choice.slices, kLongestMatrixChain};
  }

 private:
  bool fits(const MatrixPlan& plan) const {
    const auto bytes = [&](int cells) { return operand_bytes(unit_, cells, plan.size.depth); };
    return (bytes(plan.size.rows) + bytes(plan.size.columns)) * plan.pipeline.slots <=
           tile_budget(target_, unit_, plan.size.threads);
  }

  RunOrder order_for(const MatrixPlan& plan) const {
    const int columns = plan.size.columns / plan.teams_across;
    if (plan.right.along_depth && columns % kInterleavedColumns == 0) return RunOrder::Interleaved;
    const bool gains = purpose_ == Purpose::Product && alignment_of(product_.columns.size) >= 2 * kCellPair;
    return gains && columns % (2 * kColumnBlock) == 0 ? RunOrder::Traded : RunOrder::Pairs;
  }

  int least_slots() const { return target_.background_copies ? 2 : 1; }
  int line_depth() const { return elements_in(kLineBytes, unit_.shape.operand); }

  std::optional<MatrixPlan> plan_for(const MatrixOption& option) const {
    const MatrixShape& shape = unit_.shape;
    MatrixPlan plan = {.unit = unit_, .left = {}, .right = {}, .size = {}};
    const int teams = option.teams_down * option.teams_across;
    plan.size = {option.rows * std::min(shape.m, 16) / 16, option.columns * shape.n / 16, line_depth(),
                 teams * unit_.team};
    plan.teams_across = purpose_ == Purpose::Stream ? 1 : option.teams_across;
    plan.pipeline = {least_slots() == 1 ? 1 : option.slots, target_.background_copies};
    if (!unit_.in_background) {
      const int least_depth = std::max(shape.k, line_depth() / 4);
      while (plan.size.depth > least_depth && plan.size.depth >= 2 * typical(product_.depth.size)) plan.size.depth /= 2;
    }
    const double steps = std::ceil(typical(product_.depth.size) / plan.size.depth);
    plan.pipeline.slots = std::clamp(static_cast<int>(std::min(steps, 8.0)), least_slots(), plan.pipeline.slots);
    while (!fits(plan) && plan.pipeline.slots > least_slots()) --plan.pipeline.slots;
    while (!fits(plan) && !unit_.in_background && plan.size.depth > shape.k) plan.size.depth /= 2;

    const int cells = plan.size.rows * plan.size.columns / plan.size.threads;
    const bool is_heavy = purpose_ == Purpose::Stream && cells > 64;
    if (!fits(plan) || is_heavy || plan.size.threads > target_.max_workgroup[0] ||
        plan.size.rows < teams / plan.teams_across * shape.m) {
      return std::nullopt;
    }
    return plan;
  }

  void offer_knobs(MatrixPlan& plan) const {
    const auto offer = [&](const char* knob, int& field, std::initializer_list<int> values) {
      const int preferred = field;
      std::vector<std::int64_t> possible;
      for (const int value : values) {
        field = value;
        if (fits(plan)) possible.push_back(value);
      }
      field = static_cast<int>(planner_.choose(knob, preferred, possible));
    };
    if (!unit_.in_background)
      offer("depth", plan.size.depth, {std::max(line_depth() / 2, unit_.shape.k), line_depth()});
    if (plan.pipeline.in_background) {
      offer("slots", plan.pipeline.slots, {2, 3, 4, 5, 6});
    } else {
      offer("slots", plan.pipeline.slots, {1, 2});
    }
    if (unit_.in_background && plan.pipeline.slots > 2) {
      plan.pipeline.lag = plan.pipeline.slots > 3 ? 1 : 0;
      offer("lag", plan.pipeline.lag, {0, 1});
    }
  }

  Planner& planner_;
  const Target& target_;
  const Product& product_;
  Unit unit_;
  Purpose purpose_;
};

}  // namespace

std::optional<TilePlan> plan_matrix_tiles(Planner& planner, const Product& product, Purpose purpose) {
  if (!product.is_dot()) return std::nullopt;
  const std::optional<Unit> unit = find_unit(planner, {product.left[0].value, product.right[0].value});
  return unit ? MatrixPlanner(planner, product, *unit, purpose).plan() : std::nullopt;
}

}  // namespace lanecast::schedule::contraction
