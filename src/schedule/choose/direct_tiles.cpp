// Tiles of a few rows, whose operands go straight to the registers of matrix units.

#include <algorithm>
#include <cmath>

#include "schedule/choose/tiles.h"
#include "schedule/graph/cost.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

constexpr int kUnitSide = 16;
constexpr int kTeam = 32;
constexpr int kMostRows = 32;
constexpr double kLongSide = 256;
constexpr int kShortestRun = 8;
constexpr int kLongestRun = 32;
constexpr int kAddressRegisters = 48;
constexpr double kLoadLatency = 1200;
/// Of taking a number apart and packing it again.
constexpr double kPackingCost = 3;
/// Narrow tiles leave room for more threads, but use half of each line that lies across them.
constexpr double kOtherWidthCost = 1.3;

}  // namespace

std::optional<TilePlan> plan_direct_tiles(Chooser& chooser, const Product& product, const Unit& unit,
                                          std::array<int, 2> parts) {
  if (typical(product.columns.size) < typical(product.rows.size))
    return plan_direct_tiles(chooser, product.transposed(), unit, {parts[1], parts[0]});
  const Hardware& hardware = chooser.target.hardware;
  const MatrixShape& shape = unit.shape;
  const Term right = product.right[0].value;
  const double rows = typical(product.rows.size);
  if (!chooser.target.known_matrix_layout || size_of(shape.operand) != 2 || unit.team != kTeam ||
      shape.m != kUnitSide || shape.n != kUnitSide || shape.k != kUnitSide || rows > kMostRows ||
      typical(product.columns.size) < kLongSide || typical(product.depth.size) < kLongSide)
    return std::nullopt;
  const double all_bytes = bytes_read(chooser.graph, right);
  const double bytes = all_bytes / typical_points(right->axes);
  // Four threads rather end with the depth than test for its end.
  const std::int64_t alignment = alignment_of(product.depth.axes.back()->extent);
  const auto longest = static_cast<int>(std::min<std::int64_t>(
      {kLongestRun, alignment, std::max<std::int64_t>(alignment_of(product.depth.size) / kRowTeam, kShortestRun)}));
  const bool is_copied = chooser.target.background_copies && is_plain_read(chooser.terms, right, shape.operand);
  if (longest < kShortestRun || chooser.choose("direct", is_copied ? 0 : 1, {0, 1}) == 0) return std::nullopt;
  // A team reads whole cache lines: a sector in each thread along the depth, or else a piece in each quad across it.
  const bool along_depth = lies_along_depth(chooser.graph, right, product.columns, product.depth);
  const int wanted = power_at_least((along_depth ? 2 : 1) * kCopyBytes / bytes / 1.5);
  const int run = chooser.choose("run", std::clamp(wanted, kShortestRun, longest), powers(kShortestRun, longest));
  const int teams = chooser.choose("teams", 4, {2, 4, 8});

  const int products = product.twin ? 2 : 1;
  const MatrixTiling tiling = {unit, 1, {}, RunOrder::Pairs, parts, products, run};
  std::vector<Candidate> candidates;
  for (const int columns : {64, 32}) {
    const TileSize size = {rows > shape.m ? kMostRows : shape.m, columns, teams * kRowTeam * run, teams * unit.team};
    const int sums = products * size.rows * columns / unit.team;
    const double loaded = run * (products * columns * bytes + 2.0 * parts[0] * size.rows) / kColumnBlock / 4;
    const auto registers = static_cast<int>(sums + loaded) + kAddressRegisters;
    if (registers > hardware.thread_registers || size.threads > chooser.machine.most_threads() ||
        std::int64_t{teams} * size.rows * (columns + MatrixTiling::kMergedLanes) * 4 > chooser.target.shared_bytes)
      continue;
    // In cycles, for one element of the right operand.
    const double instructions =
        products * element_cost(right) + kPackingCost * (parts[1] + 1.0 * parts[0] * size.rows / columns);
    const double each =
        (along_depth == (columns == 32) ? 1 : kOtherWidthCost) * instructions / hardware.f32_multiply_adds;
    candidates.push_back({{product, size, tiling, {}, {}, kLongestMatrixChain / tiling.passes() * teams},
                          size.rows / each,
                          kLoadLatency + each * columns * size.depth,
                          std::max(hardware.registers / registers / size.threads, 1)});
  }
  // Memory serves whichever compute units ask, so it sets a floor but plays no part in sharing out the work.
  std::optional<TilePlan> plan = choose_tile(chooser, std::move(candidates), Purpose::Product);
  if (plan) plan->seconds = std::max(plan->seconds, chooser.machine.seconds_to_move(products * all_bytes));
  return plan;
}

}  // namespace lanecast::schedule
