#pragma once

// Groups while they grow, and the cost model's answers about them. Asking changes nothing.

#include <optional>
#include <vector>

#include "schedule/graph/group.h"
#include "schedule/graph/machine.h"
#include "schedule/graph/profile.h"

namespace lanecast::schedule {

struct Draft {
  Group group;
  std::unordered_set<Term> seen = {};
  /// The axes of the reductions fused so far, which must be the same for all.
  std::optional<std::vector<Term>> rows = {};
  bool along_rows = false;
  int reductions = 0;
  std::vector<Term> lengths = {};     ///< Of those reductions.
  std::optional<StageId> tiled = {};  ///< The one product or scan that it holds, or has room for.
  /// It writes a table that is made in slabs, along any axis, so it holds no reduction that its points share.
  bool is_table = false;
  bool has_loop = false;  ///< Each of its points takes a loop of its own, and so has a thread to itself.
  TermMap expansions = {};
  double instructions = 0;  ///< Of the formulas that have been written out in it.
};

struct Use {
  std::size_t draft = 0;
  Term read = nullptr;
  double evaluations = 0;
  bool in_tiles = false;  ///< It is an operand of a product.
  Term loop = nullptr;    ///< The innermost `Reduce` around it.
};

class Drafts {
 public:
  Drafts(Graph& graph, const Machine& machine)
      : profiles(profile_stages(graph, machine.target)), uses(profiles.size()), graph_(graph), machine_(machine) {}

  const std::vector<Profile> profiles;
  std::vector<std::vector<Use>> uses;  ///< By stage.
  std::deque<Draft> all;               ///< Last to run first.

  double evaluations(StageId id) const;
  /// The product or scan that the stage is, or alone finishes.
  std::optional<StageId> tiled_behind(StageId id) const;
  /// Each of the group's points reads its own element.
  bool is_epilogue(const Use& use) const;
  /// A team of threads for each element that `use` reads would suit its group.
  bool suits_rows(const Use& use) const;

  /// A group that uses the stage has as much code as a driver compiles quickly.
  bool would_overfill(StageId id) const;
  bool should_inline_map(StageId id) const;
  /// The stage's only use is one from which its product or scan could be fused.
  bool can_take_tiled(StageId id) const;
  /// Its only use could make the reduction once for each row.
  bool can_take_rows(StageId id) const;
  /// The reduction gives one number to one group, whose rows each walk as far anyway and can make it on the way.
  bool can_ride_along(StageId id) const;
  /// Its only uses are reductions along the scan.
  bool can_take_scan(StageId id) const;
  /// Loops that use the stage are faster if they compute `reduction`, which it finishes, than if they load it.
  bool should_recompute(StageId id, StageId reduction) const;

 private:
  double seconds_to_store(StageId id) const;
  double shared_evaluations(StageId id) const;
  bool can_wait_for(StageId id, const Use& use) const;

  Graph& graph_;
  const Machine& machine_;
};

}  // namespace lanecast::schedule
