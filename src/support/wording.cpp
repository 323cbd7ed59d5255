#include "support/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "support/ascii.h"

namespace lanecast {
namespace {

constexpr std::size_t kLongestCompared = 40;

/// Insertions, deletions, replacements and swaps of neighbours, with letter case left out of account.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::array<std::array<std::size_t, kLongestCompared + 1>, kLongestCompared + 1> cost;
  const auto same = [&](std::size_t i, std::size_t j) { return lowered(a[i - 1]) == lowered(b[j - 1]); };
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

std::string did_you_mean(std::string_view name, std::span<const std::string_view> candidates) {
  std::string_view best;
  std::size_t least = name.size() / 3 + 1;
  for (const std::string_view candidate : candidates) {
    if (candidate == name || std::max(name.size(), candidate.size()) > kLongestCompared) continue;
    const std::size_t distance = edit_distance(name, candidate);
    if (distance < least || (distance == least && candidate < best)) {
      best = candidate;
      least = distance;
    }
  }
  return best.empty() ? "" : fmt::format("; did you mean '{}'?", best);
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string describe_shape(std::span<const SizeExpr> shape) {
  std::string text;
  for (const SizeExpr& extent : shape) text += (text.empty() ? "" : ", ") + extent.to_string();
  return "[" + text + "]";
}

std::string example_read(std::string_view tensor, std::size_t rank) {
  std::string text(tensor);
  for (std::size_t i = 0; i < rank; ++i) text += fmt::format("{}{}", i == 0 ? "[" : ", ", static_cast<char>('i' + i));
  return rank == 0 ? text : text + "]";
}

}  // namespace lanecast
