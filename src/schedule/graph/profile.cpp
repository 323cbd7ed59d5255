#include "schedule/graph/profile.h"

#include <algorithm>

#include "schedule/graph/cost.h"
#include "schedule/graph/product.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

constexpr double kMostCost = 1e4;
constexpr std::size_t kMostTables = 4;

/// Guesses give every dynamic size the same value, which would hide that a square grows faster than its sides.
double points_of(const Stage& stage) {
  double points = typical_product(stage.shape);
  for (auto extent = stage.shape.begin(); extent != stage.shape.end(); ++extent) {
    if (!stage.home && !constant_of(*extent) && std::find(stage.shape.begin(), extent, *extent) != extent) points *= 64;
  }
  return points;
}

std::vector<Term> reads_of(const Stage& stage) {
  if (!stage.value) return {};
  return find_all(stage.scatter ? joined(stage.scatter->subscripts, {stage.value}) : std::vector{stage.value},
                  Kind::Read);
}

void add_once(std::vector<StageId>& stages, StageId id) {
  if (std::find(stages.begin(), stages.end(), id) == stages.end()) stages.push_back(id);
}

class Profiler {
 public:
  Profiler(Graph& graph, const Target& target)
      : graph_(graph), target_(target), readers_(count_readers(graph)), profiles_(readers_.size()) {
    places_.resize(readers_.size());
    int place = 0;
    for (const StageId id : graph.order) {
      places_[id] = place++;
      const Stage& stage = graph.stages[id];
      Profile& profile = profiles_[id];
      profile.points = points_of(stage);
      profile.readers = readers_[id];
      if (readers_[id] == 0 && !stage.home) continue;
      if (stage.recurrence || (stage.value && stage.value->has_loop)) {
        profile.source_points = profile.points;
        profile.cost = cost_of(stage.value);
        continue;
      }
      const std::vector<Term> reads = reads_of(stage);
      follow_tables(id, reads);
      if (stage.value && !stage.scatter) follow_sources(id, reads);
      if (!stage.value || stage.scatter) profile.source_points = profile.points;
    }
  }

  std::vector<Profile> take() { return std::move(profiles_); }

 private:
  void follow_sources(StageId id, std::span<const Term> reads) {
    const Stage& stage = graph_.stages[id];
    Profile& profile = profiles_[id];
    profile.cost = cost_of(stage.value);
    double largest = 0;
    for (Term read : reads) {
      const Stage& source_stage = graph_.stages[read->ref];
      const Profile& source = profiles_[read->ref];
      const bool is_stored = source_stage.home || !source.is_expansive();
      profile.source_points = std::max(profile.source_points, is_stored ? source.points : source.source_points);
      if (depends_on(read, stage.value->bound) && source.points > largest) {
        largest = source.points;
        profile.reduces_along_rows = depends_on(read->operands.back(), stage.value->bound);
      }
      if (source_stage.home) continue;
      const bool is_tiled = source.finishes && profiles_[*source.finishes].is_tiled;
      if (source_stage.is_map() && !is_tiled) profile.cost = std::min(profile.cost + source.cost, kMostCost);
      const bool is_finished = stage.is_map() && readers_[read->ref] == 1 && source.points >= profile.points &&
                               is_one_to_one(read->operands, source_stage.shape, stage.axes);
      if (is_finished && source.finishes && (!profile.finishes || (is_tiled && !profiles_[*profile.finishes].is_tiled)))
        profile.finishes = source.finishes;
    }
    if (stage.is_map()) return;
    profile.finishes = id;
    profile.is_tiled = stage.value->kind == Kind::Scan || suits_product(graph_, target_, stage.value);
    if (profile.is_tiled ? stage.is_reduction() : is_one_row_product(graph_, target_, stage.value))
      profile.tables = profile.cell_maps = {id};
  }

  int pass_of(StageId id, Term read) const {
    const Stage& stage = graph_.stages[id];
    int axes = 0;
    for (Term subscript : read->operands) axes = 2 * axes + (depends_on(subscript, stage.value->bound) ? 1 : 0);
    return stage.is_reduction() && is_subset(stage.axes, read->axes) ? axes : -id;
  }

  void follow_tables(StageId id, std::span<const Term> reads) {
    const Stage& stage = graph_.stages[id];
    Profile& profile = profiles_[id];
    const auto note_statistic = [&](StageId table) {
      if (!profile.statistic_of || places_[*profile.statistic_of] < places_[table]) profile.statistic_of = table;
    };
    double largest = 0;
    for (Term read : reads) {
      if (!profiles_[read->ref].tables.empty()) largest = std::max(largest, profiles_[read->ref].points);
    }
    for (Term read : reads) {
      const Profile& source = profiles_[read->ref];
      if (stage.is_map() && source.statistic_of && source.points <= profile.points && !graph_.stages[read->ref].is_kept)
        note_statistic(*source.statistic_of);
      for (const StageId table : source.tables) {
        const bool is_cell_map =
            stage.is_map() && source.points == profile.points && profile.tables.size() < kMostTables;
        if (is_cell_map) {
          add_once(profile.tables, table);
          add_once(profiles_[table].cell_maps, id);
        } else {
          profiles_[table].passes.insert(pass_of(id, read));
        }
        if (stage.is_reduction() && depends_on(read, stage.value->bound) && source.points == largest)
          note_statistic(table);
      }
    }
  }

  Graph& graph_;
  const Target& target_;
  std::vector<int> readers_;
  std::vector<int> places_;
  std::vector<Profile> profiles_;
};

}  // namespace

bool is_one_to_one(std::span<const Term> subscripts, std::span<const Term> shape, std::span<const Term> axes) {
  for (std::size_t n = 0; n < subscripts.size(); ++n) {
    const Term at = subscripts[n];
    if (is_constant(at, 0) && is_constant(shape[n], 1)) continue;
    if (!contains(axes, at) || at->extent != shape[n] || contains(subscripts.first(n), at)) return false;
  }
  return true;
}

std::vector<int> count_readers(const Graph& graph) {
  std::vector<int> readers(graph.stages.size());
  for (auto id = graph.order.rbegin(); id != graph.order.rend(); ++id) {
    const Stage& stage = graph.stages[*id];
    if (stage.role == Role::Start || stage.role == Role::Next) ++readers[*id];
    if (readers[*id] == 0 && !stage.home) continue;
    std::vector<StageId> sources;
    if (stage.scatter && stage.scatter->initial) sources.push_back(*stage.scatter->initial);
    for (Term read : reads_of(stage)) sources.push_back(read->ref);
    std::ranges::sort(sources);
    sources.erase(std::unique(sources.begin(), sources.end()), sources.end());
    for (const StageId source : sources) ++readers[source];
  }
  return readers;
}

std::vector<Profile> profile_stages(Graph& graph, const Target& target) { return Profiler(graph, target).take(); }

}  // namespace lanecast::schedule
