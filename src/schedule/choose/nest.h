#pragma once

#include <string>

#include "schedule/choose/chooser.h"

namespace lanecast::schedule {

/// Addressed stores, to be made at every point of `axes`.
struct Nest {
  std::string role = {};  ///< Tells apart the launches, and the knobs, of one group.
  std::vector<Term> axes = {};
  std::vector<Store> stores = {};
  /// A `bool` of sizes: the nest runs only if it holds. Null is true.
  Term condition = nullptr;
  bool may_split = true;
  /// Each step of its reductions takes a block of terms: part of a window, or else integers that are packed together.
  bool in_blocks = false;
  Term sliding = nullptr;  ///< The axis along which such a window slides.
};

Nest nest_of(Graph& graph, const Group& group);
std::vector<Store> address_all(Graph& graph, const std::vector<Write>& writes);
void drop_single_axes(Terms& terms, Nest& nest);

/// Maps, stencils, gathers, transposes, and reductions along any axes.
void choose_nest(Chooser& chooser, const Nest& nest);
/// For a nest whose stores hold one `Scan`, along one of its axes.
void choose_scan(Chooser& chooser, const Nest& nest);
/// The same for a `Scan` that sorts tiles.
void choose_sort(Chooser& chooser, const Nest& nest);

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
  /// A formula of sizes that stands in for a length from data, if one is found.
  Term expected = nullptr;
};

/// The lengths of row for which one launch is laid out.
struct LengthClass {
  Term condition = nullptr;
  double typical = 0;
  std::int64_t longest = 0;  ///< Set if the length is dynamic, but known to be from 1 to this.
  std::string role = {};
  bool may_be_long = true;
};

/// Cutting rows into segments that separate workgroups take, where there are too few to fill the device.
struct Segments {
  Term wanted = nullptr;  ///< A `bool` of sizes.
  Term count = nullptr;
  Term length = nullptr;  ///< Of all but the last.
};

Segments plan_segments(Chooser& chooser, const Nest& nest, const NestLayout& layout, Term length);
/// Adds the launch that serves one class of lengths, unless there are none.
void add_nest(Chooser& chooser, const Nest& nest, const std::vector<Term>& spread, const NestLayout& layout,
              const LengthClass& lengths);

}  // namespace lanecast::schedule
