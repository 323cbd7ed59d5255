#pragma once

#include <string>
#include <vector>

#include "schedule/graph/graph.h"

namespace lanecast::schedule {

enum class Pattern : std::uint8_t {
  Nest,     ///< A map, with any reductions in it.
  Product,  ///< Writes that hold one `Reduce`, or twins, over all the group's axes, whose operands have reuse.
  Stream,   ///< Writes that `find_stream` takes.
  Scan,     ///< Holds one `Scan`, along one of the group's axes.
  Scatter,
  Recurrence,
};

/// Stages fused into one loop nest. The reads left in it are of inputs, tables and earlier groups' writes.
struct Group {
  StageId root = 0;  ///< The stage that it is named after.
  Pattern pattern = Pattern::Nest;
  std::vector<Term> axes = {};
  /// Their subscripts each follow one axis of the group, except in a scatter.
  std::vector<Write> writes = {};
  std::vector<StageId> computed = {};  ///< All the stages whose formulas it holds.
  /// It gives a scatter's target its first values.
  bool is_start = false;
  /// Another launch computes the same product and must agree to the bit, so its terms are added in plain order.
  bool is_repeated = false;
  /// The loop over slabs that it is part of: the same for neighbouring groups, and the count of its steps.
  std::optional<int> loop = {};
  Term steps = nullptr;
  int step_loop = -1;
  /// It only copies an input to an output, and is left out where the two are one buffer.
  bool is_update = false;
  /// An addressed `bool`, the same for all its points: it runs only if that holds. Null is true.
  Term guard = nullptr;
  /// Those that are not stored, all along one axis. Without any, the root of a `Pattern::Recurrence` is one.
  std::vector<Recurrence> recurrences = {};
  /// Earlier maps, in running order, of which each workgroup makes just what its tile reads. See stencils.h.
  std::vector<Write> tiled_maps = {};
  /// The last group without this makes parts of its reductions. See bands.h.
  bool is_in_band = false;

  std::vector<Term> reads() const {
    std::vector<Term> roots = joined(terms_of(writes), terms_of(tiled_maps));
    for (const Recurrence& recurrence : recurrences) roots.push_back(recurrence.value);
    return find_all(roots, Kind::Read);
  }
};

/// Whether it lies in a loop whose steps one workgroup takes.
bool is_resident(const Graph& graph, const Group& group);
/// A nest that is launched on its own, over whole tensors, with no scan or loop in it.
bool is_plain_nest(const Graph& graph, const Group& group);

/// Whether the group writes where the other one reads, which only the end of a launch makes safe.
bool overwrites(const Graph& graph, const Group& group, const Group& reader);

}  // namespace lanecast::schedule
