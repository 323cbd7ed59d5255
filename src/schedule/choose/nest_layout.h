#pragma once

// How a nest's work is laid out on threads.

#include <optional>
#include <vector>

#include "schedule/terms/term.h"

namespace lanecast::schedule {

/// Deals the points of some axes to workgroups and to their slots. A slot is a thread, or a team of them.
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

/// A tiling's items, each a slot's worth of work, as a grid: the axes before `down`, that one, and those after it.
struct ItemGrid {
  ItemGrid(Terms& terms, const Tiling& tiling);

  std::span<const Term> outer_axes;
  std::span<const Term> across_axes;
  Term outer;
  Term down;
  Term across;
  Term left_over;  ///< Points that fill no vector.
  Term items;
  Term workgroups;
};

/// How a team walks along a row.
struct RowLoop {
  int lanes = 1;
  int unroll = 1;  ///< Steps in each round of the loop.
  /// Rows of up to this many steps are walked without a loop, so that what they load can stay in registers.
  int straight_steps = 4;
  /// If not 0, a row of dynamic length has from 1 to this many elements.
  std::int64_t longest = 0;
  /// In a scan, each member's steps are neighbours.
  bool is_consecutive = false;
};

struct NestLayout {
  Tiling tiling;
  int team = 1;
  /// The team's members are neighbouring threads, because its rows run along memory.
  bool adjacent = true;
  RowLoop loop = {};

  int threads() const { return tiling.slots * team; }
};

}  // namespace lanecast::schedule
