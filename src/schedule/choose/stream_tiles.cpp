// Tiles for a stream.

#include "schedule/choose/stream_tiles.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "schedule/graph/operand_parts.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

/// The queries stay in registers.
constexpr int kMostQueryDepth = 256;
/// Keeps the weighted sums' rounding within the language's bound.
constexpr int kMostKeysInSlice = 16384;
constexpr int kMostValueColumns = 128;

bool stream_fits(const Machine& machine, const StreamPlan& plan, const MatrixStreamTiling& tiling) {
  std::int64_t slot =
      operand_bytes(tiling.unit, plan.value_columns, plan.size.columns) * tiling.value_parts * tiling.sums;
  for (const int depth : tiling.depths) slot += operand_bytes(tiling.unit, plan.size.columns, tiling.padded(depth));
  return slot * tiling.pipeline.slots <= tile_budget(machine, tiling.unit, plan.size.threads) &&
         plan.size.threads <= machine.most_threads();
}

void choose_stream_size(Chooser& chooser, const Stream& stream, StreamPlan& plan, MatrixStreamTiling& tiling) {
  const Target& target = chooser.target;
  const Unit& unit = tiling.unit;
  const double rows = typical(stream.rows().size);
  const bool has_many_rows = rows > 64 && rows * typical(stream.batch().size) >= 96.0 * target.compute_units;
  const bool holds_more = tiling.has_remainders && (unit.in_background || tiling.value_parts > 1);
  // Where cells pass through shared memory, a thread also holds copies of them.
  const bool has_spare_registers = plan.size.depth + plan.value_columns <= 128 && !holds_more &&
                                   target.known_matrix_layout && tiling.depths.size() == 1 && !stream.twin;
  const int preferred_teams = unit.in_background ? 1 : std::clamp(chooser.machine.most_threads() / unit.team, 1, 4);
  const int teams = chooser.choose("teams", preferred_teams, {preferred_teams, 2 * preferred_teams});
  const int blocks = chooser.choose("row_blocks", has_many_rows && has_spare_registers ? 2 : 1, {1, 2});
  plan.size.rows = teams * blocks * unit.shape.m;
  plan.size.threads = teams * unit.team;

  const int least_keys = unit.in_background ? 64 : 2 * std::max(unit.shape.n, unit.shape.k);
  const int keys = unit.in_background ? 64 : 2 * least_keys;
  plan.size.columns = chooser.choose("keys", keys, {least_keys, keys, 2 * keys});
  const int least_slots = target.background_copies ? 2 : 1;
  tiling.pipeline = {chooser.choose("slots", 2, {least_slots, least_slots + 1}), target.background_copies};
  while (!stream_fits(chooser.machine, plan, tiling) && tiling.pipeline.slots > least_slots) --tiling.pipeline.slots;
  while (!stream_fits(chooser.machine, plan, tiling) && plan.size.columns > least_keys) plan.size.columns /= 2;
}

/// Teams that would have no rows share the keys instead, if the stream is long enough to repay merging their results.
void choose_key_teams(Chooser& chooser, const Stream& stream, StreamPlan& plan, MatrixStreamTiling& tiling) {
  const MatrixShape& shape = tiling.unit.shape;
  const int most = std::min({plan.size.threads / tiling.unit.team, plan.size.columns / std::max(shape.n, shape.k),
                             power_at_most(plan.size.rows / typical(stream.rows().size))});
  const auto finds_position = [](const Field& field) { return is_arg(field.reduction); };
  if (most == 1 || tiling.unit.in_background || std::ranges::any_of(stream.statistics, finds_position)) return;
  const double bytes =
      2 * typical(stream.batch().size) * typical(stream.keys().size) * (plan.size.depth + plan.value_columns);
  const bool pays = chooser.machine.seconds_to_move(bytes) > 4 * Machine::kLaunchSeconds;
  tiling.key_teams = chooser.choose("key_teams", pays ? most : 1, {1, most});
  plan.size.rows /= tiling.key_teams;
}

/// One product if a unit's type holds the weights and the values. Powers are at most 1, so their parts suit any type.
/// Otherwise what is wide goes in as parts of `bf16`, beside what is narrow.
std::optional<MatrixStreamTiling> plan_weighted_sum(Chooser& chooser, const Stream& stream, const Unit& scores) {
  Graph& graph = chooser.graph;
  const Term weight = stream.weighted->body;
  const Term value = stream.values.right[0].value;
  if (stream.twin) {
    const std::optional<Unit> unit = find_unit(chooser, {weight, value, stream.twin->body, stream.twin_value});
    return unit ? std::optional(MatrixStreamTiling{.unit = scores, .value_unit = *unit, .sums = 2}) : std::nullopt;
  }
  if (const std::optional<Unit> unit = find_unit(chooser, {weight, value})) return MatrixStreamTiling{scores, *unit};
  if (const std::optional<Unit> unit =
          stream.is_bare_power(*stream.weighted) ? find_unit(chooser, {value}) : std::nullopt)
    return MatrixStreamTiling{.unit = scores, .value_unit = *unit, .has_remainders = true};
  const std::optional<Unit> unit = find_unit_for_parts(chooser, weight, value, stream.keys().size);
  if (!unit) return std::nullopt;
  return MatrixStreamTiling{.unit = scores,
                            .value_unit = *unit,
                            .has_remainders = true,
                            .clamps_weights = !stream.is_bare_power(*stream.weighted),
                            .value_parts = count_parts(graph, value)};
}

/// Even a few rows do best in the background, if each tile is many bytes and they are copied as they lie.
bool suits_background(Chooser& chooser, const Stream& stream, const Unit& unit) {
  const auto is_copied = [&](const Product& product) {
    return is_plain_read(chooser.terms, product.right[0].value, unit.shape.operand);
  };
  return typical(stream.values.columns.size) > kMostValueColumns / 2.0 && is_copied(stream.scores[0]) &&
         is_copied(stream.values);
}

std::optional<StreamPlan> plan_on_units(Chooser& chooser, const Stream& stream) {
  // A CPU's driver is very slow to compile the barriers by which cells would pass through shared memory.
  if (chooser.target.cpu || !stream.weighted) return std::nullopt;
  std::vector<Term> operands;
  for (const Product& score : stream.scores) {
    if (!score.is_dot() || constant_of(score.depth.size).value_or(INT32_MAX) > kMostQueryDepth) return std::nullopt;
    operands.insert(operands.end(), {score.left[0].value, score.right[0].value});
  }
  const std::optional<Unit> unit = find_unit(chooser, operands);
  if (!unit || !is_float(unit->shape.operand)) return std::nullopt;

  std::optional<MatrixStreamTiling> planned = plan_weighted_sum(chooser, stream, *unit);
  if (!planned) return std::nullopt;
  MatrixStreamTiling& tiling = *planned;
  MatrixShape alike = tiling.value_unit.shape;
  if (!is_float(std::exchange(alike.operand, unit->shape.operand)) || alike != unit->shape) return std::nullopt;
  const double rows = suits_background(chooser, stream, *unit) ? HUGE_VAL : typical(stream.rows().size);
  tiling.unit = widest_unit(chooser, tiling.unit, rows);
  tiling.value_unit = widest_unit(chooser, tiling.value_unit, rows);
  for (const Product& score : stream.scores)
    tiling.depths.push_back(static_cast<int>(round_up(*constant_of(score.depth.size), unit->shape.k)));
  StreamPlan plan = {.size = {.depth = std::reduce(tiling.depths.begin(), tiling.depths.end())}, .tiling = {}};
  if (plan.size.depth > kMostQueryDepth) return std::nullopt;
  plan.value_columns =
      tiling.padded(static_cast<int>(std::min<double>(typical(stream.values.columns.size), kMostValueColumns)));
  // Twins' sums and the queries must leave registers for the scores.
  if (stream.twin && plan.size.depth + 4 * plan.value_columns > 3 * (chooser.target.hardware.thread_registers + 1) / 2)
    return std::nullopt;
  choose_stream_size(chooser, stream, plan, tiling);
  if (!stream_fits(chooser.machine, plan, tiling)) return std::nullopt;
  choose_key_teams(chooser, stream, plan, tiling);
  plan.most_tiles = kMostKeysInSlice / plan.size.columns;
  plan.tiling = std::move(tiling);
  return plan;
}

/// A power of two from `least` on, and no wider than the values need.
int value_columns_for(const Stream& stream, int least, int most = kMostValueColumns) {
  return std::max(std::min(power_at_least(typical(stream.values.columns.size)), most), least);
}

std::optional<ChainedTiling> plan_on_cpu(Chooser& chooser, const Stream& stream) {
  ChainedTiling tiling;
  for (const Product& score : stream.scores) {
    std::optional<TilePlan> plan = plan_serial_tiles(chooser, score, stream.weighted ? 64 : 32);
    if (!plan || size_of(score.body->type) != size_of(stream.scores[0].body->type)) return std::nullopt;
    if (!tiling.scores.empty()) plan->size = tiling.scores[0].size;
    tiling.scores.push_back(std::move(*plan));
  }
  if (!stream.weighted) return tiling;
  tiling.values = plan_serial_tiles(chooser, stream.values, value_columns_for(stream, 2));
  if (!tiling.values) return std::nullopt;
  tiling.values->size.rows = tiling.scores[0].size.rows;
  return tiling;
}

/// The largest come first.
constexpr std::array<std::pair<TileSize, SharedTiling>, 5> kScoreShapes = {{
    {{128, 64, 16, 128}, {8, 8}},
    {{64, 64, 16, 128}, {4, 8}},
    {{64, 32, 8, 128}, {4, 4}},
    {{32, 32, 8, 64}, {4, 4}},
    {{16, 32, 4, 32}, {4, 4}},
}};

/// The cells and the rows' state that a thread can keep without spilling, by AMD's compiler. Where registers are very
/// few, spilling some beats working the scores out many times.
int most_stream_words(const Target& target) {
  constexpr int kOtherStreamRegisters = 56;
  return std::max(target.hardware.thread_registers - kOtherStreamRegisters, 56);
}

std::optional<ChainedTiling> plan_in_shared_memory(Chooser& chooser, const Stream& stream, int most_columns) {
  std::vector<ChainedTiling> tilings;
  std::vector<TileSize> sizes;
  std::size_t preferred = 0;
  double best_occupancy = 0;
  for (const auto& [size, shape] : kScoreShapes) {
    ChainedTiling tiling;
    // Without shuffles, threads exchange their rows' results through shared memory.
    std::int64_t bytes = std::int64_t{size.threads} * 8;
    for (const Product& score : stream.scores)
      bytes += shared_bytes_of(tiling.scores.emplace_back(TilePlan{score, size, shape}), 0);
    int cells = shape.thread_rows * shape.thread_columns * static_cast<int>(stream.scores.size());
    int words = cells + 2 * shape.thread_rows;
    if (stream.weighted) {
      const int across = size.columns / shape.thread_columns;
      const int columns = value_columns_for(stream, across * SharedTiling::kRun, most_columns);
      words += shape.thread_rows * columns / across;
      tiling.values = {stream.values,
                       {size.rows, columns, size.depth, size.threads},
                       SharedTiling{shape.thread_rows, columns / across}};
      bytes += shared_bytes_of(*tiling.values, size.columns);
    }
    const bool is_heavy = stream.weighted
                              ? shape.thread_rows > 4
                              : cells > (chooser.target.cpu ? 32 : chooser.target.hardware.thread_registers / 2);
    if (bytes > chooser.machine.shared_budget() || size.threads > chooser.machine.most_threads() || is_heavy) continue;
    if (!chooser.target.cpu && words > most_stream_words(chooser.target)) continue;
    const double occupancy = occupancy_of(chooser.target, size.threads, words, bytes);
    const bool covers_rows = size.rows >= typical(stream.rows().size) && size.rows >= 32;
    if (covers_rows || occupancy > best_occupancy) preferred = tilings.size();
    best_occupancy = std::max(best_occupancy, occupancy);
    tilings.push_back(std::move(tiling));
    sizes.push_back(size);
  }
  if (tilings.empty()) return std::nullopt;
  return std::move(tilings[offer_tiles(chooser, sizes, preferred)]);
}

std::optional<ChainedTiling> plan_chain(Chooser& chooser, const Stream& stream) {
  if (chooser.machine.serial_threads()) return plan_on_cpu(chooser, stream);
  if (!stream.weighted && stream.scores.size() == 1) {
    if (std::optional<TilePlan> scores = plan_matrix_tiles(chooser, stream.scores[0], Purpose::Stream))
      return ChainedTiling{{std::move(*scores)}};
  }
  if (std::optional<ChainedTiling> whole = plan_in_shared_memory(chooser, stream, kMostValueColumns)) return whole;
  return plan_in_shared_memory(chooser, stream, kMostValueColumns / 2);
}

/// A score's depth is never sliced.
std::int64_t most_depth_of(const Target& target, const Stream& stream) {
  const std::int64_t limit = target.quirks.loop_iteration_limit;
  return limit > 0 ? limit / 4 / std::ssize(stream.scores) : kLongestChain * kMostChains;
}

}  // namespace

std::optional<StreamPlan> plan_stream(Chooser& chooser, const Stream& stream) {
  const std::int64_t most_depth = most_depth_of(chooser.target, stream);
  if (!chooser.graph.limits.assume_positive(stream.keys().size) ||
      (stream.weighted && !suits_tiles(chooser.graph, stream.values)))
    return std::nullopt;
  for (const Product& score : stream.scores) {
    if (!suits_tiles(chooser.graph, score) || typical(score.depth.size) > static_cast<double>(most_depth))
      return std::nullopt;
  }
  if (std::optional<StreamPlan> plan = plan_on_units(chooser, stream)) return plan;
  std::optional<ChainedTiling> tiling = stream.twin ? std::nullopt : plan_chain(chooser, stream);
  if (!tiling) return std::nullopt;
  return StreamPlan{tiling->scores[0].size, tiling->values ? tiling->values->size.columns : 1, kLongestChain, *tiling};
}

std::vector<Term> load_stream_operands(Chooser& chooser, const Stream& stream, StreamPlan& plan, double seconds) {
  for (const Product& score : stream.scores)
    chooser.graph.limits.require_at_most(score.depth.size, most_depth_of(chooser.target, stream));
  std::vector<Term> loaded;
  if (auto* chained = std::get_if<ChainedTiling>(&plan.tiling)) {
    for (TilePlan& score : chained->scores) load_operands(chooser, "keys_", score, Purpose::Stream);
    if (chained->values) load_operands(chooser, "values_", *chained->values, Purpose::Stream);
    for (const TilePlan& score : chained->scores) loaded = joined(std::move(loaded), loaded_by(score));
    return chained->values ? joined(std::move(loaded), loaded_by(*chained->values)) : loaded;
  }
  auto& tiling = std::get<MatrixStreamTiling>(plan.tiling);
  const double reuse = std::ceil(typical(stream.rows().size) / plan.size.rows);
  const ScalarType element = tiling.unit.shape.operand;
  for (const Product& score : stream.scores) {
    tiling.keys.push_back(matrix_sources(chooser, "keys", {score.right[0].value}, score.batch, score.columns,
                                         score.depth, element, reuse)[0]);
    loaded.insert(loaded.end(), {score.left[0].value, tiling.keys.back().value});
  }
  const Product& values = stream.values;
  for (Term value : stream.weighted_values()) {
    const std::vector<OperandSource> parts =
        matrix_sources(chooser, tiling.values.empty() ? "values" : "twin_values",
                       parts_of(chooser.graph, value, tiling.value_parts, 2), values.batch, values.columns,
                       values.depth, tiling.value_unit.shape.operand, reuse);
    tiling.values.insert(tiling.values.end(), parts.begin(), parts.end());
  }
  for (const OperandSource& part : tiling.values) loaded.push_back(part.value);
  std::vector<TiledOperand> operands;
  for (std::size_t n = 0; n < tiling.keys.size(); ++n)
    operands.push_back({&tiling.keys[n], plan.size.columns, tiling.padded(tiling.depths[n])});
  for (OperandSource& part : tiling.values) operands.push_back({&part, plan.value_columns, plan.size.columns});
  if (tiling.unit.in_background) choose_boxes(chooser, "", operands, seconds);
  return loaded;
}

}  // namespace lanecast::schedule
