#include "schedule/graph/draft.h"

#include <algorithm>
#include <map>
#include <set>

#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

constexpr std::size_t kMostReadsOfOneStage = 32;
constexpr int kMostReductions = 12;
/// A map of so few instructions hides behind the loads around it, in a nest and in a tile's loader.
constexpr double kFreeCost = 16;
constexpr double kFreeOperandCost = 8;
/// One this cheap is little more than a load itself.
constexpr double kViewCost = 4;
constexpr double kMostSharing = 256;
/// The time that drivers take grows faster than the code: lavapipe needs over a minute for 20,000 maps in one kernel.
constexpr double kMostInstructions = 1024;
/// One workgroup gets through a row this long in about the time of a launch.
constexpr double kShortRow = 32768;
/// Up to this depth a nest unrolls an inner reduction, and keeps one operand in registers.
constexpr double kUnrolledDepth = 64;
/// Instructions that run for each one that is written: in tiles, in such a nest, and in a nest that loads everything.
constexpr double kTileShare = 0.3;
constexpr double kUnrolledShare = 0.5;
constexpr double kLoopShare = 4;

}  // namespace

std::optional<StageId> Drafts::tiled_behind(StageId id) const {
  const std::optional<StageId> source = profiles[id].finishes;
  return source && profiles[*source].is_tiled ? source : std::nullopt;
}

bool Drafts::is_epilogue(const Use& use) const {
  const std::vector<Term>& axes = all[use.draft].group.axes;
  const auto is_covered = [&](Term axis) { return is_constant(axis->extent, 1) || contains(use.read->operands, axis); };
  return is_one_to_one(use.read->operands, graph_.stages[use.read->ref].shape, axes) &&
         std::ranges::all_of(axes, is_covered);
}

bool Drafts::suits_rows(const Use& use) const {
  const Draft& draft = all[use.draft];
  const std::vector<Term>& rows = use.read->axes;
  return draft.group.pattern == Pattern::Nest && !draft.tiled && draft.reductions < kMostReductions &&
         is_subset(rows, draft.group.axes) && (!draft.rows || *draft.rows == rows) && !use.read->has_check &&
         (!draft.is_table || is_subset(draft.group.axes, rows)) &&
         typical_points(rows) <= 1.25 * typical_product(graph_.stages[use.read->ref].shape);
}

double Drafts::evaluations(StageId id) const {
  double total = 0;
  for (const Use& use : uses[id]) total += use.evaluations;
  return total;
}

/// What storing the stage adds to computing it once.
double Drafts::seconds_to_store(StageId id) const {
  const auto bytes = static_cast<double>(size_of(graph_.stages[id].type));
  const double points = typical_product(graph_.stages[id].shape);
  const double loads = std::min(evaluations(id), points * static_cast<double>(uses[id].size()));
  return machine_.seconds_to_move((points + std::min(loads, 2 * points)) * bytes) + Machine::kLaunchSeconds / 8;
}

bool Drafts::would_overfill(StageId id) const {
  return std::ranges::any_of(uses[id], [&](const Use& use) { return all[use.draft].instructions > kMostInstructions; });
}

/// A GPU thread takes a small square of a stencil's points, and computes only once what several of them read.
double Drafts::shared_evaluations(StageId id) const {
  constexpr std::int64_t kSide = 4;
  using Shifts = std::set<std::vector<std::int64_t>>;
  std::map<std::size_t, Shifts> squares;  // By draft.
  double total = 0;
  for (const Use& use : uses[id]) {
    const Group& group = all[use.draft].group;
    const std::size_t rank = group.axes.size();
    std::vector<std::int64_t> shift;
    for (std::size_t n = 0; use.read->operands.size() == rank && n < rank; ++n) {
      if (const auto by = constant_of(graph_.terms.sub(use.read->operands[n], group.axes[n]))) shift.push_back(*by);
    }
    if (machine_.target.cpu || machine_.plain || use.loop || group.pattern != Pattern::Nest || rank < 2 ||
        shift.size() < rank || alignment_of(group.axes.back()->extent) < kSide) {
      total += use.evaluations;
      continue;
    }
    for (std::int64_t n = 0; n < kSide * kSide; ++n) {
      std::vector<std::int64_t> point = shift;
      point[rank - 2] += n / kSide;
      point[rank - 1] += n % kSide;
      if (squares[use.draft].insert(std::move(point)).second) total += use.evaluations / (kSide * kSide);
    }
  }
  return total;
}

bool Drafts::should_inline_map(StageId id) const {
  if (would_overfill(id)) return false;
  const Profile& profile = profiles[id];
  const double points = typical_product(graph_.stages[id].shape);
  // What could be streamed on its own axes must not be written out in a stored view of it.
  const Term value = graph_.stages[id].value;
  const bool merges_axes = value->kind == Kind::Read && value->operands.size() > graph_.stages[id].axes.size();
  if (merges_axes && graph_.stages[value->ref].is_map() && profiles[value->ref].statistic_of) return true;
  if (profile.finishes && should_recompute(id, *profile.finishes)) return true;
  if (const std::optional<StageId> tiled = tiled_behind(id)) {
    const bool is_scan = !graph_.stages[*tiled].is_reduction();
    if (graph_.stages[*tiled].value->reduction == Reduction::Sort) return can_take_tiled(id);
    return can_take_tiled(id) || (uses[id].size() == 1 && (is_scan ? evaluations(id) <= points && uses[id][0].loop
                                                                   : 32 * evaluations(id) <= points));
  }
  const bool in_tiles = std::ranges::any_of(uses[id], &Use::in_tiles);
  if (uses[id].size() == 1 && evaluations(id) <= points && !(in_tiles && profile.finishes)) return true;
  if (uses[id].size() > kMostReadsOfOneStage) return false;
  if (profile.finishes) return uses[id].size() == 1 && suits_rows(uses[id].front());
  const double repeated = (shared_evaluations(id) - points) * profile.cost;
  // What every row of a nest shares has no loads from memory to hide behind.
  const bool is_exposed = !in_tiles &&
                          std::ranges::any_of(uses[id], [](const Use& use) { return use.loop != nullptr; }) &&
                          profile.cost > kViewCost && evaluations(id) > kMostSharing * points &&
                          machine_.seconds_to_run(repeated) > Machine::kLaunchSeconds;
  return (profile.cost <= (in_tiles ? kFreeOperandCost : kFreeCost) && !is_exposed) ||
         machine_.seconds_to_run(in_tiles ? 2 * repeated : repeated) < seconds_to_store(id);
}

bool Drafts::can_take_tiled(StageId id) const {
  const Use& use = uses[id].front();
  const Draft& draft = all[use.draft];
  return uses[id].size() == 1 && is_epilogue(use) && draft.group.pattern == Pattern::Nest && !draft.rows &&
         (draft.group.writes.size() == 1 || graph_.stages[*tiled_behind(id)].is_reduction()) &&
         (!draft.tiled || draft.tiled == tiled_behind(id));
}

// A reduction that the rest of its row waits for cannot be split across workgroups, so few long rows stay apart.
bool Drafts::can_wait_for(StageId id, const Use& use) const {
  const double rows = typical_points(use.read->axes);
  const double spread = typical_points(all[use.draft].group.axes) / std::max(rows, 1.0);
  const std::span<const Term> extents = bounds_of(graph_.stages[id].value);
  // Only reductions of one length are split together.
  const std::vector<Term>& others = all[use.draft].lengths;
  const bool is_uniform = std::ranges::count(others, graph_.terms.product(extents)) == std::ssize(others);
  if (spread <= 1 && use.evaluations <= rows && is_uniform) return true;

  const bool is_fixed = are_constant(extents);
  const bool along_rows = profiles[id].reduces_along_rows;
  const double reduced = typical_product(extents);
  double length = std::max(spread, reduced);
  for (Term other : others) length = std::max(length, typical(other));
  const bool is_lopsided = spread > 4 * reduced && rows * spread > kShortRow * 32;
  if (machine_.plain || is_lopsided || (use.read->axes.empty() && !is_fixed)) return false;
  if (const auto limit = static_cast<double>(machine_.target.quirks.loop_iteration_limit); limit > 0) {
    if (along_rows ? length > 4 * limit : !is_fixed || length > limit / 16) return false;
  }
  const double together = along_rows ? 1 : std::min(rows, 32.0);
  return rows / together >= machine_.target.compute_units || length * together <= kShortRow;
}

bool Drafts::can_take_rows(StageId id) const {
  const Use& use = uses[id].front();
  const Draft& draft = all[use.draft];
  // A product is left to tiles unless few of its cells are wanted, as of a diagonal.
  if (profiles[id].is_tiled && 32 * typical_points(use.read->axes) > typical_product(graph_.stages[id].shape))
    return false;
  return uses[id].size() == 1 && suits_rows(use) && can_wait_for(id, use) &&
         (!draft.rows || draft.along_rows == profiles[id].reduces_along_rows);
}

bool Drafts::can_ride_along(StageId id) const {
  const Stage& stage = graph_.stages[id];
  const Draft& draft = all[uses[id].front().draft];
  const std::span<const Term> extents = bounds_of(stage.value);
  const auto is_outside_loops = [&](const Use& use) { return &all[use.draft] == &draft && !use.loop; };
  if (machine_.plain || draft.group.pattern != Pattern::Nest || draft.tiled || draft.is_table ||
      draft.reductions >= kMostReductions || !are_constant(stage.shape) || typical_product(stage.shape) != 1 ||
      !are_constant(extents) || !profiles[id].reduces_along_rows || !std::ranges::all_of(uses[id], is_outside_loops)) {
    return false;
  }
  const auto walks_as_far = [&](Term read) {
    if (read->kind != Kind::Read || read->ref == id || !graph_.stages[read->ref].is_reduction()) return false;
    const Profile& other = profiles[read->ref];
    return !other.is_tiled && other.reduces_along_rows && uses[read->ref].size() == 1 &&
           is_subset(draft.group.axes, read->axes) &&
           std::ranges::equal(bounds_of(graph_.stages[read->ref].value), extents);
  };
  const double repeated = typical_points(draft.group.axes) * typical_product(extents) * profiles[id].cost;
  return machine_.seconds_to_run(repeated) < Machine::kLaunchSeconds && std::ranges::any_of(draft.seen, walks_as_far);
}

bool Drafts::can_take_scan(StageId id) const {
  const Stage& stage = graph_.stages[id];
  const Term along = stage.value->operands[1];
  const auto place = std::ranges::find(stage.axes, along) - stage.axes.begin();
  const auto is_reduced_along = [&](const Use& use) {
    const Group& group = all[use.draft].group;
    return use.draft == uses[id][0].draft && group.pattern == Pattern::Nest && use.loop &&
           has_whole_extents(use.loop) && use.loop->bound == std::vector{use.read->operands[place]} &&
           use.loop->axes == group.axes &&
           is_one_to_one(use.read->operands, stage.shape, joined(group.axes, use.loop->bound)) &&
           is_subset(group.axes, use.read->operands);
  };
  if (machine_.plain || stage.value->reduction == Reduction::Sort || place == std::ssize(stage.axes) ||
      !std::ranges::all_of(uses[id], is_reduced_along))
    return false;
  // Such a row is never cut into segments.
  const std::int64_t limit = machine_.target.quirks.loop_iteration_limit;
  const double rows = profiles[id].points / std::max(typical(along->extent), 1.0);
  const double enough = along == stage.axes.back() ? machine_.target.compute_units : machine_.full_load() / 4;
  return (limit == 0 || along->extent->high <= limit / 8) && (rows >= enough || typical(along->extent) <= 256);
}

bool Drafts::should_recompute(StageId id, StageId reduction) const {
  const Stage& stage = graph_.stages[reduction];
  const auto is_inner = [&](const Use& use) {
    const Draft& draft = all[use.draft];
    return draft.group.pattern == Pattern::Nest && !draft.tiled && !is_subset(use.read->axes, draft.group.axes);
  };
  if (!stage.is_reduction() || uses[id].size() > 4 || !std::ranges::all_of(uses[id], is_inner)) return false;
  const Profile& profile = profiles[reduction];
  const double points = typical_product(stage.shape);
  if (!profile.is_expansive() && 32 * evaluations(id) > points) return false;
  const double depth = typical_product(bounds_of(stage.value));
  const double each = depth * profile.cost;
  const double repeating = evaluations(id) * each * (depth <= kUnrolledDepth ? kUnrolledShare : kLoopShare);
  const double once = points * each * (profile.is_tiled ? kTileShare : kLoopShare);
  return machine_.seconds_to_run(repeating - once) < seconds_to_store(id);
}

}  // namespace lanecast::schedule
