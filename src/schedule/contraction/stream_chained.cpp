// A stream made of two ordinary tilings: one for the scores, whose weights are the left operand of the other.

#include <algorithm>
#include <array>
#include <utility>

#include "schedule/contraction/cost.h"
#include "schedule/contraction/stream.h"
#include "schedule/estimate.h"

namespace lanecast::schedule::contraction {
namespace {

using StartChained = std::function<std::unique_ptr<ChainedTiles>(Lowering&)>;

struct ChainedPlan {
  TilePlan scores;
  StartChained values = {};  ///< Null if there is no weighted sum.
  TileSize value_size = {};
};

class ChainedStream final : public StreamTiles {
 public:
  ChainedStream(Lowering& lowering, const Stream& stream, const ChainedPlan& plan)
      : lowering_(lowering),
        stream_(stream),
        plan_(plan),
        scores_(plan.scores.start(lowering)),
        values_(plan.values ? plan.values(lowering) : nullptr) {}

  const CellLayout& score_layout() const override { return scores_->layout(); }
  const CellLayout& value_layout() const override { return values_->layout(); }

  std::vector<ir::Expr> run(const Corner& corner, ir::Expr first, ir::Expr end, const Weigh& weigh) override {
    ir::Writer& code = lowering_.code();
    std::vector<ir::Expr> sums(values_ ? value_layout().rows.size() * value_layout().columns.size() : 0);
    for (ir::Expr& sum : sums)
      sum = code.var("weighted", ir::real(code.pool(), {ScalarType::F32, value_layout().lanes}, 0));
    const auto add_tile = [&](ir::Expr tile) {
      const Lowering::Scope scope(lowering_);
      const Weights weights = weigh(tile, scores_of({corner.row, tile * plan_.scores.size.columns}));
      if (!values_) return;
      const Cells more = weighted_values(corner, tile, weights.cells);
      const std::vector<ir::Expr> before = rescaled(sums, weights.rescaling);
      for (std::size_t n = 0; n < sums.size(); ++n) code.assign(sums[n], before[n] + more[n].value);
    };
    code.loop("tile", first, end, 1, add_tile, 1);
    return sums;
  }

 private:
  std::vector<ir::Expr> scores_of(const Corner& corner) {
    const Term steps = lowering_.terms().ceil_div(stream_.scores.depth.size, plan_.scores.size.depth);
    const ir::Expr end = count_of(lowering_, steps);
    return results_of(
        reduce_in_chains(lowering_, *scores_, plan_.scores, stream_.scores, corner, number(lowering_, 0), end, steps));
  }

  Cells weighted_values(const Corner& corner, ir::Expr tile, const std::vector<ir::Expr>& weights) {
    const int depth = plan_.value_size.depth;
    const int steps = plan_.scores.size.columns / depth;
    const ir::Expr all = count_of(lowering_, lowering_.terms().ceil_div(stream_.values.depth.size, depth));
    values_->set_left(score_layout(), weights);
    return values_->reduce(corner, tile * steps, lowering_.code().let("end", ir::min(tile * steps + steps, all)));
  }

  Lowering& lowering_;
  const Stream& stream_;
  ChainedPlan plan_;
  std::unique_ptr<Tiles> scores_;
  std::unique_ptr<ChainedTiles> values_;
};

/// A power of two from `least` to `most`, and no wider than the values need.
int value_columns_for(const Stream& stream, int least, int most) {
  int columns = least;
  while (columns < most && columns < typical(stream.values.columns.size)) columns *= 2;
  return columns;
}

std::optional<ChainedPlan> plan_on_cpu(Planner& planner, const Stream& stream) {
  if (!can_pack(planner, stream.scores) || (stream.weighted && !can_pack(planner, stream.values))) return std::nullopt;
  PackedProduct scores = pack(planner, "keys_", stream.scores, stream.weighted ? 64 : 32);
  ChainedPlan plan = {{scores.size, [scores](Lowering& lowering) { return start_serial_tiles(lowering, scores, 0); }}};
  if (!stream.weighted) return plan;
  PackedProduct values = pack(planner, "values_", stream.values, value_columns_for(stream, 1, 128));
  values.size.rows = scores.size.rows;
  plan.values = [values, keys = scores.size.columns](Lowering& lowering) {
    return start_serial_tiles(lowering, values, keys);
  };
  plan.value_size = values.size;
  return plan;
}

/// The largest come first.
constexpr std::array<SharedShape, 5> kScoreShapes = {{
    {{128, 64, 16, 128}, 8, 8},
    {{64, 64, 16, 128}, 4, 8},
    {{64, 32, 8, 128}, 4, 4},
    {{32, 32, 8, 64}, 4, 4},
    {{16, 32, 4, 32}, 4, 4},
}};

std::optional<ChainedPlan> plan_in_shared_memory(Planner& planner, const Stream& stream) {
  const Target& target = planner.target();
  std::vector<ChainedPlan> plans;
  std::vector<TileSize> sizes;
  std::size_t preferred = 0;
  for (const SharedShape& scores : kScoreShapes) {
    const TileSize& size = scores.size;
    const int across = size.columns / scores.thread_columns;
    SharedShape values = scores;
    values.size.columns = value_columns_for(stream, across * 4, 128);
    values.thread_columns = values.size.columns / across;
    // Without shuffles, threads exchange their rows' results through shared memory.
    const std::int64_t bytes = shared_bytes_of(stream.scores, scores, 0) + std::int64_t{size.threads} * 8 +
                               (stream.weighted ? shared_bytes_of(stream.values, values, size.columns) : 0);
    const int cells = scores.thread_rows * std::max(scores.thread_columns, values.thread_columns);
    const bool is_heavy = stream.weighted ? scores.thread_rows > 4 : target.cpu && cells > 32;
    if (bytes > shared_budget(target) || size.threads > target.max_workgroup[0] || is_heavy) continue;

    const auto start = [product = stream.scores, scores](Lowering& lowering) {
      return start_shared_tiles(lowering, product, scores, 0);
    };
    ChainedPlan plan = {{size, start}, {}, values.size};
    if (stream.weighted) {
      plan.values = [product = stream.values, values, keys = size.columns](Lowering& lowering) {
        return start_shared_tiles(lowering, product, values, keys);
      };
    }
    if (size.rows >= typical(stream.scores.rows.size) && size.rows >= 32) preferred = plans.size();
    plans.push_back(std::move(plan));
    sizes.push_back(size);
  }
  if (plans.empty()) return std::nullopt;
  return plans[offer_tiles(planner, sizes, preferred)];
}

std::optional<ChainedPlan> plan_chain(Planner& planner, const Stream& stream) {
  if (planner.serial_threads()) return plan_on_cpu(planner, stream);
  if (!stream.weighted) {
    if (std::optional<TilePlan> scores = plan_matrix_tiles(planner, stream.scores, Purpose::Stream))
      return ChainedPlan{std::move(*scores)};
  }
  return plan_in_shared_memory(planner, stream);
}

}  // namespace

std::optional<StreamTilePlan> plan_chained_stream(Planner& planner, const Stream& stream) {
  const std::optional<ChainedPlan> plan = plan_chain(planner, stream);
  if (!plan) return std::nullopt;
  const auto start = [&stream, plan](Lowering& lowering) {
    return std::make_unique<ChainedStream>(lowering, stream, *plan);
  };
  return StreamTilePlan{plan->scores.size, stream.weighted ? plan->value_size.columns : 1, kLongestChain, start};
}

}  // namespace lanecast::schedule::contraction
