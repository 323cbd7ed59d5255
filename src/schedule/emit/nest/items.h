#pragma once

// The points that a tiling deals to one slot.

#include <functional>

#include "schedule/emit/lowering.h"

namespace lanecast::schedule {

/// One of the points, or vectors of points, that a slot takes at once.
struct Copy {
  TermMap axes;
  Term valid = nullptr;
  int lanes = 1;
};

/// Writes the code for the slot's share. If `converged`, every slot runs it once, so it may hold barriers; the lanes
/// must then divide the points. Otherwise the points left over by the lanes get a second, scalar visit.
void for_each_item(Lowering& lowering, const Tiling& tiling, ir::Expr slot, bool converged,
                   const std::function<void(std::span<const Copy>)>& visit);

/// The stores at each copy, where it is valid.
std::vector<Store> stores_at(Terms& terms, const std::vector<Store>& stores, std::span<const Copy> copies);

}  // namespace lanecast::schedule
