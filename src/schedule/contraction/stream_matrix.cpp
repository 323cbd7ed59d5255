// A stream with both products on the matrix units. The queries and the weights stay in registers. Each round
// multiplies one tile's keys and the previous tile's values, so that the units work while the weights are computed.

#include <algorithm>
#include <utility>

#include "schedule/contraction/matrix_parts.h"
#include "schedule/contraction/stream_rows.h"
#include "schedule/estimate.h"

namespace lanecast::schedule::contraction {
namespace {

constexpr int kMostQueryDepth = 256;
/// Keeps the weighted sums' rounding within the language's bound.
constexpr int kMostKeysInSlice = 16384;
/// Powers are at most 1. Times this, they and their remainders are far from `f16`'s subnormals.
constexpr double kPowerScale = 16384;

struct MatrixStreamPlan {
  Unit unit;
  TileSize size;  ///< Its depth is that of the queries, padded.
  int value_columns = 0;
  PipelineShape pipeline = {};
  /// The weights are not exact in the unit's type, so each goes in as its rounded value and the remainder.
  bool has_remainders = false;
  CopySource keys = {};
  CopySource values = {};

  int team_rows() const { return size.rows * unit.team / size.threads; }
  int width(int columns) const { return unit.in_background ? columns : unit.shape.n; }
  /// Views take whole lines.
  int padded(int places) const {
    return static_cast<int>(round_up(places, unit.in_background ? elements_in(kLineBytes, unit.shape.operand) : 16));
  }
};

class MatrixStream final : public StreamTiles {
 public:
  MatrixStream(Lowering& lowering, const Stream& stream, const MatrixStreamPlan& plan)
      : lowering_(lowering),
        stream_(stream),
        plan_(plan),
        writer_(lowering, plan.unit),
        corner_{writer_.team() * plan.team_rows(), number(lowering, 0)},
        queries_(writer_, "query", ir::MatrixUse::Left, plan.team_rows(), plan.size.depth, plan.unit.shape.k),
        scores_(writer_, "score", ir::MatrixUse::Accumulator, plan.team_rows(), plan.size.columns,
                plan.width(plan.size.columns)),
        sums_(writer_, "sum", ir::MatrixUse::Accumulator, plan.team_rows(), plan.value_columns,
              plan.width(plan.value_columns)),
        keys_(writer_, ir::MatrixUse::Right, plan.keys,
              {plan.size.columns, plan.padded(plan.size.depth), plan.pipeline.slots}, scores_.width()),
        values_(writer_, ir::MatrixUse::Right, plan.values,
                {plan.value_columns, plan.size.columns, plan.pipeline.slots}, sums_.width()),
        score_layout_(scores_.layout(corner_)),
        value_layout_(sums_.layout(corner_)) {
    for (int part = 0; part < (plan.has_remainders ? 2 : 1); ++part) {
      weights_.emplace_back(writer_, "weight", ir::MatrixUse::Left, plan.team_rows(), plan.size.columns,
                            plan.unit.shape.k);
      in_second_product_.insert(in_second_product_.end(), weights_.back().all().begin(), weights_.back().all().end());
    }
    in_second_product_.insert(in_second_product_.end(), sums_.all().begin(), sums_.all().end());
  }

  const CellLayout& score_layout() const override { return score_layout_; }
  const CellLayout& value_layout() const override { return value_layout_; }

  std::vector<ir::Expr> run(const Corner& corner, ir::Expr first, ir::Expr end, const Weigh& weigh) override {
    Pipeline pipeline(lowering_, plan_.pipeline, first, end + 1,
                      [&](const Request& request) { return fetch(corner, end, request); });
    load_queries(corner.row);
    sums_.clear();
    for (const MatrixGrid& weights : weights_) weights.clear();
    const auto add_tile = [&](ir::Expr tile) {
      const ir::Expr slot = pipeline.arrive(tile);
      if (!plan_.unit.in_background) pipeline.prefetch(tile);
      writer_.start(in_second_product_);
      multiply(scores_, queries_, keys_, slot, true);
      add_values(slot);
      if (plan_.unit.in_background) pipeline.prefetch(tile);
      writer_.await(scores_.all(), static_cast<int>(weights_.size()));
      const Weights weights = weigh(tile, scores_.unpack());
      writer_.await(in_second_product_, 0);
      if (!weights.rescaling.empty()) sums_.pack(rescaled(sums_.unpack(), weights.rescaling));
      set_weights(weights.cells);
      pipeline.leave();
    };
    lowering_.code().loop("tile", first, end, 1, add_tile, 1);

    const ir::Expr slot = pipeline.arrive(end);
    writer_.start(in_second_product_);
    add_values(slot);
    writer_.await(in_second_product_, 0);
    pipeline.drain();
    std::vector<ir::Expr> sums = sums_.unpack();
    for (ir::Expr& sum : sums) sum = plan_.has_remainders ? sum * (1 / kPowerScale) : sum;
    return sums;
  }

 private:
  Deposit fetch(const Corner& corner, ir::Expr end, const Request& request) const {
    const ir::Expr is_wanted = plan_.pipeline.in_background ? request.is_wanted : ir::Expr();
    const auto start_of = [&](ir::Expr tile) {
      return lowering_.code().let("next", ir::max(ir::min(tile, end - 1), 0)) * plan_.size.columns;
    };
    Deposit keys = keys_.fetch(start_of(request.step), number(lowering_, 0), request.slot, is_wanted);
    const ir::Expr has_values = request.is_first ? ir::boolean(lowering_.code().pool(), false) : is_wanted;
    return in_turn(
        {std::move(keys), values_.fetch(corner.column, start_of(request.step - 1), request.slot, has_values)});
  }

  void load_queries(ir::Expr first_row) const {
    const CellLayout layout = queries_.layout(corner_);
    const Product& product = stream_.scores;
    const TileCells cells(lowering_, product.rows, product.depth, layout, {first_row, number(lowering_, 0)});
    const Term query = lowering_.launch().planner().graph().address(product.left[0].value);
    const ir::Expr zero = ir::real(lowering_.code().pool(), {ScalarType::F32}, 0);
    queries_.pack(cells.within_columns(cells.evaluate(query, {}), zero));
  }

  void multiply(const MatrixGrid& sums, const MatrixGrid& left, OperandTile& right, ir::Expr slot, bool replaces) {
    for (std::size_t step = 0; step < left.across(); ++step) {
      const int depth = static_cast<int>(step) * left.width();
      multiply_grid(
          writer_, sums, [&](std::size_t row) { return left.at(row, step); },
          [&](std::size_t column) {
            return right.take(0, slot, number(lowering_, static_cast<int>(column) * sums.width()), depth);
          },
          replaces && step == 0);
    }
    writer_.commit();
  }

  void add_values(ir::Expr slot) {
    for (const MatrixGrid& weights : weights_) multiply(sums_, weights, values_, slot, false);
  }

  void set_weights(std::vector<ir::Expr> weights) const {
    if (!plan_.has_remainders) {
      // Packing rounds.
      for (ir::Expr& weight : weights) weight = unrounded(weight);
      return weights_[0].pack(weights);
    }
    std::vector<ir::Expr> remainders;
    for (ir::Expr& weight : weights) {
      weight = lowering_.code().let("weight", weight * kPowerScale);
      remainders.push_back(weight - ir::cast(ScalarType::F32, ir::cast(plan_.unit.shape.operand, weight)));
    }
    weights_[0].pack(weights);
    weights_[1].pack(remainders);
  }

  ir::Expr unrounded(ir::Expr weight) const {
    const auto is_cast_from = [](ir::Expr value, ScalarType type) {
      return value->op == ir::Op::Cast && value->operands[0]->type.scalar == type;
    };
    const bool is_rounded =
        is_cast_from(weight, plan_.unit.shape.operand) && is_cast_from(weight->operands[0], ScalarType::F32);
    return is_rounded ? weight->operands[0]->operands[0] : weight;
  }

  Lowering& lowering_;
  const Stream& stream_;
  MatrixStreamPlan plan_;
  MatrixWriter writer_;
  Corner corner_;
  MatrixGrid queries_;
  MatrixGrid scores_;
  MatrixGrid sums_;
  std::vector<MatrixGrid> weights_;
  std::vector<int> in_second_product_;
  OperandTile keys_;
  OperandTile values_;
  CellLayout score_layout_;
  CellLayout value_layout_;
};

bool stream_fits(const Target& target, const MatrixStreamPlan& plan) {
  const std::int64_t slot = operand_bytes(plan.unit, plan.size.columns, plan.padded(plan.size.depth)) +
                            operand_bytes(plan.unit, plan.value_columns, plan.size.columns);
  return slot * plan.pipeline.slots <= tile_budget(target, plan.unit, plan.size.threads) &&
         plan.size.threads <= target.max_workgroup[0];
}

void choose_stream_size(Planner& planner, const Stream& stream, MatrixStreamPlan& plan) {
  const Target& target = planner.target();
  const Unit& unit = plan.unit;
  const double rows = typical(stream.scores.rows.size);
  const bool has_many_rows = rows > 64 && rows * typical(stream.scores.batch.size) >= 96.0 * target.compute_units;
  const bool has_spare_registers = plan.size.depth + plan.value_columns <= 128 && !plan.has_remainders;
  const int preferred_teams = unit.in_background ? 1 : 4;
  const auto teams = static_cast<int>(planner.choose("teams", preferred_teams, {preferred_teams, 2 * preferred_teams}));
  const auto blocks =
      static_cast<int>(planner.choose("row_blocks", has_many_rows && has_spare_registers ? 2 : 1, {1, 2}));
  plan.size.rows = teams * blocks * unit.shape.m;
  plan.size.threads = teams * unit.team;

  const int least_keys = unit.in_background ? 64 : 2 * std::max(unit.shape.n, unit.shape.k);
  const int keys = unit.in_background ? 64 : 2 * least_keys;
  plan.size.columns = static_cast<int>(planner.choose("keys", keys, {least_keys, keys, 2 * keys}));
  const bool copies = target.background_copies;
  const int least_slots = copies ? 2 : 1;
  plan.pipeline = {static_cast<int>(planner.choose("slots", 2, {least_slots, least_slots + 1})), copies};
  while (!stream_fits(target, plan) && plan.pipeline.slots > least_slots) --plan.pipeline.slots;
  while (!stream_fits(target, plan) && plan.size.columns > least_keys) plan.size.columns /= 2;
}

}  // namespace

std::optional<StreamTilePlan> plan_matrix_stream(Planner& planner, const Stream& stream) {
  // A CPU's driver is very slow to compile the barriers by which cells would pass through shared memory.
  if (planner.target().cpu) return std::nullopt;
  const Product& scores = stream.scores;
  const std::optional<std::int64_t> depth = constant_of(scores.depth.size);
  if (!stream.weighted || !scores.is_dot() || !depth || *depth > kMostQueryDepth) return std::nullopt;
  const Term key = scores.right[0].value;
  const Term value = stream.values.right[0].value;
  const std::optional<Unit> unit = find_unit(planner, {scores.left[0].value, key, value});
  if (!unit || !is_float(unit->shape.operand)) return std::nullopt;
  const ScalarType element = unit->shape.operand;

  MatrixStreamPlan plan = {*unit, {.depth = static_cast<int>(round_up(*depth, unit->shape.k))}};
  plan.value_columns = plan.padded(static_cast<int>(std::min(typical(stream.values.columns.size), 128.0)));
  plan.has_remainders = !is_exact_in(stream.weighted->body, element);
  if (plan.has_remainders && !is_bare_power(stream, *stream.weighted)) return std::nullopt;
  choose_stream_size(planner, stream, plan);
  if (!stream_fits(planner.target(), plan) ||
      !can_copy(planner, key, scores.batch, scores.columns, scores.depth, element) ||
      !can_copy(planner, value, scores.batch, stream.values.columns, scores.columns, element)) {
    return std::nullopt;
  }
  plan.keys = plan_copies(planner, "keys", key, scores.batch, scores.columns, scores.depth, element);
  plan.values = plan_copies(planner, "values", value, scores.batch, stream.values.columns, scores.columns, element);
  const auto start = [&stream, plan](Lowering& lowering) {
    return std::make_unique<MatrixStream>(lowering, stream, plan);
  };
  return StreamTilePlan{plan.size, plan.value_columns, kMostKeysInSlice / plan.size.columns, start};
}

}  // namespace lanecast::schedule::contraction
