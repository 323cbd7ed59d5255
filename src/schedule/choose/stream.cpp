// Whether a stream pays, and its launch.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "schedule/choose/nest.h"
#include "schedule/choose/stream_tiles.h"
#include "schedule/graph/cost.h"
#include "schedule/graph/split.h"
#include "schedule/graph/zero_masks.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

constexpr int kLeastTilesToSkip = 4;
constexpr int kLeastTilesInSlice = 4;
/// A nest keeps a shorter operand in registers, and needs no tiles.
constexpr double kLeastDepth = 32;
constexpr double kLeastSide = 16;
constexpr double kTileCells = 64 * 64;
/// A stream's share of the peak, on matrix units and without, as measured on attention on an H100.
constexpr double kBackgroundEfficiency = 0.45;
constexpr double kMatrixEfficiency = 0.3;
constexpr double kPlainEfficiency = 0.5;

/// How many times matrix units go over the scores.
int passes_of(const TilePlan& plan) {
  const auto* matrix = std::get_if<MatrixTiling>(&plan.tiling);
  return matrix ? matrix->passes() : 0;
}

int passes_of(const StreamPlan& plan) {
  const auto* chained = std::get_if<ChainedTiling>(&plan.tiling);
  return chained ? passes_of(chained->scores[0]) : 1;
}

/// The terms that are evaluated for each cell.
std::vector<Term> cell_terms(const Stream& stream) {
  std::vector<Term> terms;
  if (stream.softmax) terms = {stream.softmax->logit, stream.softmax->mask};
  for (const Field& field : stream.fields()) terms.push_back(field.body);
  return terms;
}

/// The multiply-adds for one cell. Each tile of the values' columns makes the scores anew.
Term steps_per_cell(Terms& terms, const Stream& stream, const StreamPlan& plan) {
  Term depth = terms.number(0);
  for (const Product& score : stream.scores)
    depth = terms.add(depth, terms.mul(score.depth.size, std::max(passes_of(plan), 1)));
  if (!stream.weighted) return depth;
  const Term columns = stream.values.columns.size;
  return terms.add(terms.mul(depth, terms.ceil_div(columns, plan.value_columns)),
                   terms.mul(columns, stream.twin ? 2 : 1));
}

double seconds_of(Chooser& chooser, const Stream& stream, const StreamPlan& plan) {
  const auto* chained = std::get_if<ChainedTiling>(&plan.tiling);
  if (chained && passes_of(plan) > 0) return chained->scores[0].seconds;
  const Hardware& hardware = chooser.target.hardware;
  const auto padded = [](const AxisGroup& group, int tile) { return std::ceil(typical(group.size) / tile) * tile; };
  const double cells =
      typical(stream.batch().size) * padded(stream.rows(), plan.size.rows) * padded(stream.keys(), plan.size.columns);
  const double on_units = chooser.target.background_products ? kBackgroundEfficiency : kMatrixEfficiency;
  const double rate =
      passes_of(plan) > 0 ? on_units * chooser.machine.matrix_rate() : kPlainEfficiency * hardware.f32_multiply_adds;
  const double again = chained ? 0 : std::get<MatrixStreamTiling>(plan.tiling).value_passes() - 1;
  const double steps =
      typical(steps_per_cell(chooser.terms, stream, plan)) + again * typical(stream.values.columns.size);
  return cells * steps / rate / chooser.machine.cycles_per_second();
}

/// A term that is negative exactly where `condition` holds, or null.
Term negative_where(Terms& terms, Term condition) {
  constexpr WideInt kFarFromWrapping = WideInt{1} << 60;
  const bool is_negated = is_op(condition, Op::Not);
  const Term less = is_negated ? condition->operands[0] : condition;
  if (!is_op(less, Op::Less) || less->has_check) return nullptr;
  for (Term side : less->operands) {
    if (side->type != ScalarType::I64 || side->magnitude() > kFarFromWrapping) return nullptr;
  }
  const Term difference = terms.sub(less->operands[0], less->operands[1]);
  return is_negated ? terms.sub(terms.number(-1), difference) : difference;
}

/// What a mask says of whole tiles, where it compares the key with a linear formula of the row.
KeyRange key_range_of(Terms& terms, const Stream& stream, Term mask) {
  constexpr std::size_t kMostConditions = 8;
  KeyRange range;
  const Term key = stream.keys().axes[0];
  std::vector<Term> conditions = {mask};
  for (std::size_t n = 0; n < conditions.size(); ++n) {
    const Term condition = conditions[n];
    if (is_constant(condition, 1)) continue;
    if (is_op(condition, Op::And) && conditions.size() < kMostConditions) {
      conditions.insert(conditions.end(), condition->operands.begin(), condition->operands.end());
      continue;
    }
    const Term margin = stream.keys().axes.size() == 1 ? negative_where(terms, condition) : nullptr;
    const std::int64_t stride = margin ? stride_of(margin, key).value_or(0) : 0;
    const std::vector<Term> rows = margin ? followed_by(margin, stream.rows().axes) : std::vector<Term>();
    if (std::abs(stride) != 1 || !find_all(margin, Kind::Placeholder).empty() ||
        !(rows.empty() || (stream.rows().axes.size() == 1 && stride_of(margin, rows[0])))) {
      range.is_whole = false;
    } else if (stride == 1) {
      range.ends.push_back(terms.sub(key, margin));
    } else {
      range.firsts.push_back(terms.add(terms.add(margin, key), 1));
    }
  }
  return range;
}

/// Keys that the mask lets through for all rows are never skipped, so their part of an input is not searched.
Term is_always_taken(Terms& terms, const Stream& stream, const ZeroMask& zeros, Term input) {
  const std::vector<Term>& keys = stream.keys().axes;
  const bool is_per_key = depends_on(input, keys) && is_subset(zeros.mask->axes, joined(stream.batch().axes, keys)) &&
                          is_subset(zeros.mask->axes, input->axes) && !zeros.mask->has_check &&
                          find_all(zeros.mask, Kind::Placeholder).empty();
  return is_per_key ? zeros.mask : terms.truth(false);
}

/// A search of the inputs of one shape for what is beyond the limit.
struct Search {
  std::vector<Term> axes;
  Term is_spared;
  Term is_ordinary;
};

/// Null unless keys that the mask rules out add nothing. Even so an input that is infinite or NaN makes a sum NaN.
Term takes_all_keys(Chooser& chooser, const Stream& stream, const ZeroMask& zeros, bool is_one_tile_high) {
  Terms& terms = chooser.terms;
  if (zeros.inputs.empty()) return terms.truth(false);
  // Looking for those is a launch of its own, which short rows of keys that are read only once cannot repay.
  const double bytes = 2 * typical_points(zeros.inputs[0]->axes);
  if (is_one_tile_high && chooser.machine.seconds_to_move(bytes) < Machine::kLaunchSeconds) return nullptr;
  std::vector<Search> searches;
  for (Term input : zeros.inputs) {
    std::vector<Term> axes = in_subscript_order(input->axes, input);
    std::erase_if(axes, [&](Term axis) { return contains(stream.batch().axes, axis); });
    auto same =
        std::ranges::find_if(searches, [&](const Search& other) { return extents_of(other.axes) == extents_of(axes); });
    if (same == searches.end()) same = searches.insert(same, {axes, terms.truth(true), terms.truth(true)});
    TermMap names;
    for (std::size_t n = 0; n < axes.size(); ++n) names[axes[n]] = same->axes[n];
    const Term is_within =
        terms.test(Op::LessEqual, {terms.unary(Op::Abs, input), terms.real(input->type, zeros.limit)});
    same->is_spared =
        terms.both(same->is_spared, terms.substitute(is_always_taken(terms, stream, zeros, input), names));
    same->is_ordinary = terms.both(same->is_ordinary, terms.substitute(is_within, names));
  }
  Term takes_all = terms.truth(false);
  for (std::size_t n = 0; n < searches.size(); ++n) {
    const Search& search = searches[n];
    const Term is_special = terms.where(search.is_spared, terms.identity(Reduction::Max, ScalarType::I32),
                                        terms.cast(ScalarType::I32, terms.negation(search.is_ordinary)));
    const Term any = search.axes.empty() ? is_special : terms.reduce(Reduction::Max, is_special, search.axes);
    const Term stored = store_scratch(chooser, n == 0 ? "special" : fmt::format("special{}", n + 1),
                                      followed_by(any, stream.batch().axes), any);
    takes_all = terms.either(takes_all, terms.test(Op::Equal, {stored, terms.constant(ScalarType::I32, 1)}));
  }
  return chooser.graph.address(takes_all);
}

/// As many as keep their keys and values in half of the cache.
int members_together(Chooser& chooser, const Stream& stream) {
  const double bytes =
      2 * typical(stream.keys().size) * (typical(stream.scores[0].depth.size) + typical(stream.values.columns.size));
  const int fitting = power_at_most(static_cast<double>(chooser.target.hardware.cache_bytes) / 2 / bytes);
  return chooser.choose("together", std::min(fitting, 16), powers(1, 16));
}

Slices slices_of(Chooser& chooser, const Stream& stream, const StreamPlan& plan, Term tiles, Term key_tiles) {
  Terms& terms = chooser.terms;
  Term most = terms.number(plan.most_tiles);
  if (const std::int64_t limit = chooser.target.quirks.loop_iteration_limit; limit > 0) {
    Term each = terms.number(plan.size.columns);
    for (const Product& score : stream.scores) each = terms.add(each, score.depth.size);
    most = terms.max(terms.min(most, terms.floor_div(terms.number(limit), terms.mul(each, 2))), terms.number(1));
  }
  const double filling = chooser.target.compute_units / typical(tiles);
  // Shorter slices pay while most compute units would have nothing to do.
  const double most_slices =
      std::max(typical(key_tiles) / kLeastTilesInSlice,
               typical(key_tiles) > kLeastTilesInSlice ? std::min(typical(key_tiles), filling / 2) : 1);
  // With few rows it waits on memory, and a compute unit needs two workgroups to keep enough loads in flight.
  const bool has_few_rows = typical(stream.rows().size) < kLeastSide;
  double wanted = filling < (has_few_rows ? 1 : 1.5) ? 1 : 2 * filling;
  // Ordinary tiles start afresh for each tile of keys, and only other workgroups can hide that.
  if (!chooser.target.cpu && passes_of(plan) == 0) wanted = filling < 0.4 ? 1 : 8 * filling;
  const double preferred = std::min(wanted, most_slices);
  return choose_slices(chooser, tiles, key_tiles, std::max(static_cast<int>(preferred), 1), most);
}

/// Keeps each field for each slice, and gives the writes as formulas of those.
std::vector<Write> merged_writes(Terms& terms, const StreamLaunch& launch, const std::vector<Term>& axes,
                                 Split& split) {
  const Stream& stream = launch.stream;
  const std::vector<Term> row_axes = joined(stream.batch().axes, stream.rows().axes);
  TermMap results;
  Term shrinkage = nullptr;
  if (const std::optional<RunningMax>& softmax = stream.softmax) {
    const Term own = split.keep(softmax->top, row_axes);
    const Term top = results[softmax->top] = split.merge(Reduction::Max, own);
    const Term distance =
        terms.where(terms.test(Op::Equal, {own, top}), terms.real(top->type, 0), terms.binary(Op::Sub, own, top));
    shrinkage = terms.unary(Op::Exp2, terms.binary(Op::Mul, distance, softmax->rate));
  }
  const std::vector<Field> fields = stream.fields();
  for (std::size_t n = 0; n < fields.size(); ++n) {
    const Field& field = fields[n];
    const std::vector<Term>& own_axes = n < stream.statistics.size() ? row_axes : axes;
    results[field.result] =
        field.follows_top
            ? split.merge(field.reduction, terms.binary(Op::Mul, split.keep(field.result, own_axes), shrinkage))
            : split.whole(field.reduction, is_arg(field.reduction) ? launch.bests[n] : field.result, field.result,
                          own_axes);
  }
  std::vector<Write> writes = stream.writes;
  for (Write& write : writes) write.value = terms.replace(write.value, results);
  return writes;
}

}  // namespace

bool stream_pays(Chooser& chooser, const Stream& stream, double share) {
  const Machine& machine = chooser.machine;
  const double cells = stream.scores[0].cells();
  const double keys = typical(stream.keys().size);
  const double depth = typical(stream.scores[0].depth.size);
  // A tile with few rows wastes arithmetic, of which matrix units have plenty.
  const bool has_few_rows = typical(stream.rows().size) < kLeastSide;
  if ((has_few_rows && !stream.softmax) || keys < kLeastSide) return false;
  if (!stream.weighted && (depth < kLeastDepth || cells < kTileCells * chooser.target.compute_units)) return false;
  // A table no larger than its operands costs little beside them, and two plain products have better tiles.
  if (stream.weighted && !stream.softmax && keys < 8 * std::max(depth, typical(stream.values.columns.size)))
    return false;
  const std::optional<StreamPlan> plan = plan_stream(chooser, stream);
  if (!plan || (has_few_rows && std::holds_alternative<ChainedTiling>(plan->tiling))) return false;

  const double one_pass = machine.seconds_to_move(cells * 4) + Machine::kLaunchSeconds;
  double stored = one_pass * (stream.softmax && stream.weighted ? 2 : 1);
  // Where it does just the arithmetic that the table would, and on tiles that are as good, it only saves.
  bool only_saves = share == 1 && passes_of(*plan) == 0 && typical(stream.values.columns.size) <= plan->value_columns;
  for (const Product& score : stream.scores) {
    const std::optional<TilePlan> alone = plan_tiles(chooser, score);
    if (!alone) return true;
    // Wherever else the table is made, its cells must have the same bits.
    if (passes_of(*alone) != passes_of(*plan)) return false;
    stored += share * (alone->seconds + one_pass);
  }
  if (stream.weighted) {
    Product values = stream.values;
    values.left[0].value = stream.weighted->body;
    const std::optional<TilePlan> alone = plan_tiles(chooser, values);
    if (!alone) return true;
    only_saves &= passes_of(*alone) == 0;
    stored += alone->seconds;
  }
  return only_saves || seconds_of(chooser, stream, *plan) < stored;
}

bool choose_stream(Chooser& chooser, const Group& group) {
  Graph& graph = chooser.graph;
  Terms& terms = chooser.terms;
  const std::optional<Stream> stream = find_stream(graph, chooser.target, group.axes, group.writes);
  std::optional<StreamPlan> plan = stream ? plan_stream(chooser, *stream) : std::nullopt;
  if (!plan) return false;
  const double seconds = seconds_of(chooser, *stream, *plan);
  const std::vector<Term> loaded = joined(load_stream_operands(chooser, *stream, *plan, seconds), cell_terms(*stream));
  const Term value_tiles = terms.ceil_div(stream->values.columns.size, plan->value_columns);
  const Term tiles =
      terms.mul(terms.mul(terms.ceil_div(stream->rows().size, plan->size.rows), value_tiles), stream->batch().size);
  const Term key_tiles = terms.ceil_div(stream->keys().size, plan->size.columns);

  StreamLaunch launch = {*stream, *plan, slices_of(chooser, *stream, *plan, tiles, key_tiles)};
  launch.parts = launch.slices;
  if (plan->key_teams() > 1) {
    launch.parts.count = terms.mul(launch.slices.count, plan->key_teams());
    launch.parts.slice = terms.axis("part", launch.parts.count);
  }
  const std::optional<ZeroMask> zeros = find_zero_mask(terms, *stream);
  if (zeros || stream->softmax) launch.keys = key_range_of(terms, *stream, zeros ? zeros->mask : stream->softmax->mask);
  if (zeros && !(launch.keys.firsts.empty() && launch.keys.ends.empty()) && typical(key_tiles) >= kLeastTilesToSkip)
    launch.takes_all = takes_all_keys(chooser, *stream, *zeros, typical(stream->rows().size) <= plan->size.rows);
  if (launch.takes_all) launch.together = members_together(chooser, *stream);
  for (const Field& field : stream->statistics) launch.bests.push_back(terms.placeholder(field.body->type));
  launch.whole = address_all(graph, stream->writes);
  Split split(graph, chooser.name, launch.parts.slice);
  const std::vector<Write> merged =
      launch.parts.may_be_several() ? merged_writes(terms, launch, group.axes, split) : stream->writes;
  launch.partial = address_all(graph, split.writes());
  std::vector<Store> stores = launch.partial;
  if (launch.parts.count->low == 1) stores.insert(stores.end(), launch.whole.begin(), launch.whole.end());

  const Term cells = terms.mul(terms.mul(stream->batch().size, stream->rows().size), stream->keys().size);
  const auto each =
      static_cast<std::int64_t>(find_all(cell_terms(*stream), Kind::Apply).size() + stream->fields().size()) +
      (stream->softmax ? 4 : 0);
  const Term operations =
      terms.mul(cells, terms.add(terms.mul(steps_per_cell(terms, *stream, *plan), 2), terms.mul(value_tiles, each)));
  const auto* on_units = std::get_if<MatrixStreamTiling>(&plan->tiling);
  const int products = on_units ? on_units->value_passes() : 1;
  const std::string note =
      products > 1 ? "the weights or the values are f32, and keep their accuracy; cast both to f16 or to bf16"
                   : matrix_note(chooser, stream->scores[0], passes_of(*plan));
  chooser.add({launch, "", terms.mul(tiles, launch.slices.count), plan->size.threads, operations, seconds,
               products > 1 ? products : passes_of(*plan), note},
              stores, loaded);
  finish_slices(chooser, launch.parts, group, merged);
  return true;
}

}  // namespace lanecast::schedule
