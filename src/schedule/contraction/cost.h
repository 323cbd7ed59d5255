#pragma once

// Chooses among tile sizes, and how many workgroups share a tile's depth, by estimating a GPU's cycles.

#include <span>
#include <vector>

#include "schedule/contraction/tiles.h"

namespace lanecast::schedule::contraction {

struct Candidate {
  TileSize size;
  double rate = 1;     ///< Multiply-adds in a cycle of a busy compute unit.
  double latency = 0;  ///< The fewest cycles that a step takes.
  int resident = 1;    ///< Workgroups that a compute unit holds at once.
};

struct Choice {
  std::size_t candidate = 0;
  int slices = 1;
};

/// Offers the knob "tile", whose values are rows × 1000 + columns, and gives the chosen one's place.
std::size_t offer_tiles(Planner& planner, std::span<const TileSize> sizes, std::size_t preferred);
/// Offers the candidates, and prefers the fastest.
Choice choose_tile(Planner& planner, const Product& product, const std::vector<Candidate>& candidates, Purpose purpose);

/// The shared memory that a workgroup may declare.
std::int64_t shared_budget(const Target& target);

}  // namespace lanecast::schedule::contraction
