#pragma once

// The cost model for nests: how their work is laid out on threads.

#include "schedule/sweep.h"
#include "schedule/tiling.h"
#include "schedule/traffic.h"

namespace lanecast::schedule {

struct NestShape {
  Tiling tiling;
  int team = 1;
  /// The team's members are neighbouring threads, because its rows run along memory.
  bool adjacent = true;
  Gait gait = {};

  int threads() const { return tiling.slots * team; }
};

/// A nest's axes, as its reductions divide them.
struct Rows {
  std::vector<Term> axes = {};    ///< Those that the reductions depend on.
  std::vector<Term> spread = {};  ///< The others, whose points share a row's results.
  std::vector<Term> along = {};   ///< The axes of the longest reduction, or of the scan.
  Term length = nullptr;
  /// A row is walked more than once, so it is best held in registers.
  bool revisited = false;
  /// Every walk along the row has that length.
  bool is_uniform = true;
};

/// The lengths of row for which one launch is laid out.
struct LengthClass {
  Term condition = nullptr;
  double typical = 0;
  std::int64_t longest = 0;  ///< Set if the length is dynamic, but known to be from 1 to this.
  std::string role = {};
  bool may_be_long = true;
};

/// One class for a length that is known. Dynamic rows that run along memory get a launch for each range of lengths.
std::vector<LengthClass> length_classes(Planner& planner, const Nest& nest, const Traffic& traffic, const Rows& rows);

NestShape shape_map(Planner& planner, const Nest& nest, const Traffic& traffic);
NestShape shape_rows(Planner& planner, const Nest& nest, const Traffic& traffic, const Rows& rows,
                     const LengthClass& lengths);
NestShape shape_scan(Planner& planner, const Nest& nest, const Traffic& traffic, const Rows& rows,
                     const LengthClass& lengths);

}  // namespace lanecast::schedule
