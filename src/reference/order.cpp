#include "reference/order.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/scalar.h"

namespace lanecast::frontend {
namespace {

bool comes_before(ScalarType type, Cell a, Cell b) {
  if (is_float(type)) return real_of(a) < real_of(b) || (std::isnan(real_of(b)) && !std::isnan(real_of(a)));
  return type == ScalarType::U64 ? a < b : static_cast<std::int64_t>(a) < static_cast<std::int64_t>(b);
}

/// A rank's value lies between that rank of the terms' lowest values and that of their highest. Its place is in doubt
/// if another term could reach it.
void bound_ranks(Reduction reduction, ScalarType type, const Column& terms, std::span<const std::size_t> order,
                 Column& result) {
  const std::size_t count = order.size();
  if (std::ranges::find(terms.radii, kUnbounded) != terms.radii.end()) return result.radii.assign(count, kUnbounded);
  std::vector<double> values;
  std::vector<double> lows;
  std::vector<double> highs;
  for (const std::size_t place : order) {
    values.push_back(number_of(type, terms.values[place]));
    if (std::isnan(values.back())) break;
    lows.push_back(values.back() - terms.radii[place]);
    highs.push_back(values.back() + terms.radii[place]);
  }
  const std::size_t numbers = lows.size();
  if (reduction == Reduction::Sort) {
    std::ranges::sort(lows);
    std::ranges::sort(highs);
    for (std::size_t rank = 0; rank < numbers; ++rank) {
      if (!std::isfinite(values[rank])) continue;
      result.set_radius(rank,
                        std::max({values[rank] - lows[rank], highs[rank] - values[rank], terms.radii[order[rank]]}));
    }
    return;
  }
  const auto mark_reached = [&](bool upward) {
    double reach = -kUnbounded;
    double inexact_reach = -kUnbounded;
    for (std::size_t step = 0; step < numbers; ++step) {
      const std::size_t rank = upward ? step : numbers - 1 - step;
      const bool is_exact = terms.radii[order[rank]] == 0;
      const double threat = is_exact ? inexact_reach : reach;
      if (threat > -kUnbounded && threat >= (upward ? lows[rank] : -highs[rank])) result.set_radius(rank, kUnbounded);
      reach = std::max(reach, upward ? highs[rank] : -lows[rank]);
      if (!is_exact) inexact_reach = std::max(inexact_reach, upward ? highs[rank] : -lows[rank]);
    }
  };
  mark_reached(true);
  mark_reached(false);
}

}  // namespace

Column sorted(Reduction reduction, ScalarType type, const Column& terms) {
  std::vector<std::pair<Cell, std::size_t>> entries(terms.size());
  for (std::size_t place = 0; place < entries.size(); ++place) entries[place] = {terms.values[place], place};
  std::stable_sort(entries.begin(), entries.end(),
                   [=](const auto& a, const auto& b) { return comes_before(type, a.first, b.first); });
  Column result(entries.size());
  std::vector<std::size_t> order(entries.size());
  for (std::size_t rank = 0; rank < entries.size(); ++rank) {
    order[rank] = entries[rank].second;
    result.values[rank] = reduction == Reduction::Sort ? entries[rank].first : order[rank];
  }
  if (!terms.radii.empty()) bound_ranks(reduction, type, terms, order, result);
  const auto fault = std::find_if(terms.faults.begin(), terms.faults.end(), [](const Fault& any) { return bool(any); });
  if (fault != terms.faults.end()) result.faults.assign(result.size(), *fault);
  return result;
}

}  // namespace lanecast::frontend
