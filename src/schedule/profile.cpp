#include "schedule/profile.h"

#include <algorithm>

#include "schedule/estimate.h"

namespace lanecast::schedule {
namespace {

constexpr double kMostCost = 1e4;

/// Guesses give every dynamic size the same value, which would hide that a square grows faster than its sides.
double points_of(const Stage& stage) {
  double points = typical_product(stage.shape);
  for (auto extent = stage.shape.begin(); extent != stage.shape.end(); ++extent) {
    if (!stage.home && !constant_of(*extent) && std::find(stage.shape.begin(), extent, *extent) != extent) points *= 64;
  }
  return points;
}

/// A product that has a name of its own, as in `diff[n, k, d]`, is still part of the reduction that reads it.
Term with_products_expanded(Graph& graph, const std::vector<Profile>& profiles, Term reduce) {
  const auto expand = [&](Term read) {
    if (read->kind != Kind::Read) return read;
    const Profile& source = profiles[read->ref];
    const Stage& stage = graph.stages[read->ref];
    const bool is_product = stage.is_map() && !stage.home && source.points > source.source_points && source.cost < 32;
    return is_product && !source.finishes_tiled ? graph.expand(read) : read;
  };
  for (int level = 0; level < 3; ++level) {
    TermMap done;
    reduce = graph.terms.rewrite(reduce, expand, done);
  }
  return reduce;
}

void profile_reduction(Graph& graph, const std::vector<Profile>& profiles, Term reduce, Profile& profile) {
  const Term expanded = with_products_expanded(graph, profiles, reduce);
  profile.is_contraction = expanded->kind == Kind::Reduce && is_contraction(expanded);
  double largest = 0;
  for (Term read : find_all({&reduce, 1}, Kind::Read)) {
    if (!depends_on(read, reduce->bound) || profiles[read->ref].points <= largest) continue;
    largest = profiles[read->ref].points;
    profile.reduces_along_rows = depends_on(read->operands.back(), reduce->bound);
  }
}

}  // namespace

bool is_one_to_one(std::span<const Term> subscripts, std::span<const Term> shape, std::span<const Term> axes) {
  for (std::size_t n = 0; n < subscripts.size(); ++n) {
    const Term at = subscripts[n];
    if (is_constant(at, 0) && is_constant(shape[n], 1)) continue;
    if (!contains(axes, at) || at->extent != shape[n] || contains(subscripts.first(n), at)) return false;
  }
  return true;
}

std::vector<Profile> profile_stages(Graph& graph) {
  std::vector<Profile> profiles(graph.stages.size());
  std::vector<std::vector<Term>> reads(profiles.size());
  for (std::size_t id = 0; id < profiles.size(); ++id) {
    const Stage& stage = graph.stages[id];
    if (stage.value) reads[id] = find_all({&stage.value, 1}, Kind::Read);
    std::unordered_set<StageId> sources;
    for (Term read : reads[id]) profiles[read->ref].readers += sources.insert(read->ref).second ? 1 : 0;
  }

  for (const StageId id : graph.order) {
    const Stage& stage = graph.stages[id];
    Profile& profile = profiles[id];
    profile.points = points_of(stage);
    if (!stage.value || stage.scatter) {
      profile.source_points = profile.points;
      continue;
    }
    profile.cost = cost_of({&stage.value, 1});
    for (Term read : reads[id]) {
      const Stage& source_stage = graph.stages[read->ref];
      const Profile& source = profiles[read->ref];
      const bool is_stored = source_stage.home || !source.is_expansive();
      profile.source_points = std::max(profile.source_points, is_stored ? source.points : source.source_points);
      if (source_stage.home) continue;
      if (source_stage.is_map() && !source.finishes_tiled)
        profile.cost = std::min(profile.cost + source.cost, kMostCost);
      if (!stage.is_map() || source.readers > 1 || source.points < profile.points ||
          !is_one_to_one(read->operands, source_stage.shape, stage.axes)) {
        continue;
      }
      profile.finishes_reduction |= source.finishes_reduction;
      if (!profile.finishes_tiled) profile.finishes_tiled = source.finishes_tiled;
    }
    if (stage.value->kind == Kind::Reduce) profile_reduction(graph, profiles, stage.value, profile);
    if (profile.is_contraction || stage.value->kind == Kind::Scan) {
      profile.finishes_tiled = id;
    } else if (stage.value->kind == Kind::Reduce) {
      profile.finishes_reduction = true;
    }
  }
  return profiles;
}

}  // namespace lanecast::schedule
