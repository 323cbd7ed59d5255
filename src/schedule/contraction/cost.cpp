#include "schedule/contraction/cost.h"

#include <algorithm>
#include <cmath>

#include "schedule/estimate.h"

namespace lanecast::schedule::contraction {
namespace {

// In cycles, or bytes in a cycle of one compute unit.
constexpr double kStartCycles = 2000;
constexpr double kLaunchCycles = 6000;
constexpr double kMemoryRate = 14;
constexpr double kLoneStepCycles = 150;
constexpr int kMostSlices = 512;

double tiles_along(const Span& span, int tile) { return std::ceil(typical(span.size) / tile); }

double cycles_of(const Target& target, const Product& product, const Candidate& candidate, int slices) {
  const TileSize& size = candidate.size;
  const double tiles =
      typical(product.batch.size) * tiles_along(product.rows, size.rows) * tiles_along(product.columns, size.columns);
  const double steps = std::ceil(tiles_along(product.depth, size.depth) / slices);
  const double cells = static_cast<double>(size.rows) * size.columns;
  const double work = cells * size.depth / candidate.rate;
  const double writing = cells * 2 / kMemoryRate;
  // Workgroups that share a compute unit hide one another's waits.
  const auto together = [&](double count) {
    const double alone = kStartCycles + steps * std::max(candidate.latency, work + kLoneStepCycles) + writing;
    return count == 0 ? 0 : std::max(alone, count * (steps * work + writing / 2));
  };
  const double each = std::ceil(tiles * slices / target.compute_units);
  const double rounds = std::floor(each / candidate.resident);
  const double computing = rounds * together(candidate.resident) + together(each - rounds * candidate.resident);
  if (slices == 1) return computing;
  const double outputs = typical(product.batch.size) * typical(product.rows.size) * typical(product.columns.size);
  return computing + kLaunchCycles + outputs * slices * 8 / (kMemoryRate * target.compute_units);
}

}  // namespace

std::size_t offer_tiles(Planner& planner, std::span<const TileSize> sizes, std::size_t preferred) {
  std::vector<std::int64_t> values;
  for (const TileSize& size : sizes) values.push_back(size.rows * 1000 + size.columns);
  const std::int64_t value = planner.choose("tile", values[preferred], values);
  return static_cast<std::size_t>(std::find(values.begin(), values.end(), value) - values.begin());
}

Choice choose_tile(Planner& planner, const Product& product, const std::vector<Candidate>& candidates,
                   Purpose purpose) {
  const int most_slices = purpose == Purpose::Stream || is_arg(product.reduction) ? 1 : kMostSlices;
  std::vector<TileSize> sizes;
  std::vector<int> best_slices(candidates.size(), 1);
  std::vector<double> best_cycles(candidates.size(), HUGE_VAL);
  for (std::size_t n = 0; n < candidates.size(); ++n) {
    sizes.push_back(candidates[n].size);
    const double steps = tiles_along(product.depth, candidates[n].size.depth);
    for (int slices = 1; slices <= most_slices && slices <= steps; slices += std::max(1, slices / 4)) {
      const double cycles = cycles_of(planner.target(), product, candidates[n], slices);
      if (cycles >= best_cycles[n]) continue;
      best_cycles[n] = cycles;
      best_slices[n] = slices;
    }
  }
  const auto best = std::min_element(best_cycles.begin(), best_cycles.end()) - best_cycles.begin();
  const std::size_t chosen = offer_tiles(planner, sizes, static_cast<std::size_t>(best));
  return {chosen, best_slices[chosen]};
}

std::int64_t shared_budget(const Target& target) {
  return std::max(target.shared_bytes, target.quirks.static_shared_bytes);
}

}  // namespace lanecast::schedule::contraction
