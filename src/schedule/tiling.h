#pragma once

// Deals the points of some axes to workgroups and to their slots. A slot is a thread, or a team of them.

#include <functional>

#include "schedule/lowering.h"

namespace lanecast::schedule {

struct Tiling {
  /// Neighbouring slots, and the lanes of a vector, take neighbouring points along the last of these.
  std::vector<Term> axes;
  /// Short axes, apart from those, of which a slot takes every point.
  std::vector<Term> unrolled = {};
  int lanes = 1;
  /// The place in `axes` of one along which a slot takes `copies` consecutive points.
  std::optional<std::size_t> down = {};
  int copies = 1;
  int slots = 1;
  /// If not 0, a workgroup's slots form a rectangle this wide, whose height runs along `down`.
  int width = 0;
  /// A slot takes this many items at once, a workgroup's width apart, and does so `rounds` times.
  int repeat = 1;
  int rounds = 1;
};

/// One of the points, or vectors of points, that a slot takes at once.
struct Copy {
  TermMap axes;
  Term valid = nullptr;
  int lanes = 1;
};

/// How many slots' worth of work there is, `repeat` and `rounds` apart.
Term item_count(Terms& terms, const Tiling& tiling);
Term workgroup_count(Terms& terms, const Tiling& tiling);

/// Writes the code for the slot's share. If `converged`, every slot runs it once, so it may hold barriers; the lanes
/// must then divide the points. Otherwise the points left over by the lanes get a second, scalar visit.
void for_each_tile(Lowering& lowering, const Tiling& tiling, ir::Expr slot, bool converged,
                   const std::function<void(std::span<const Copy>)>& visit);

/// The stores at each copy, where it is valid.
std::vector<Store> stores_at(Terms& terms, const std::vector<Store>& stores, std::span<const Copy> copies);

}  // namespace lanecast::schedule
