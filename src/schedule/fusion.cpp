// Stages are taken last first, so that each knows all its uses. Inlining one only records what each read of it
// stands for, and the terms are rebuilt once at the end, which keeps long chains linear.

#include "schedule/fusion.h"

#include <algorithm>

#include "schedule/contraction/contraction.h"
#include "schedule/estimate.h"
#include "schedule/profile.h"
#include "support/fail.h"

namespace lanecast::schedule {
namespace {

constexpr std::size_t kMostReadsOfOneStage = 32;
constexpr int kMostExpansions = 1'000'000;
constexpr std::size_t kMostWrites = 8;
constexpr int kMostReductions = 12;
/// A store and a load of one element, and a launch, in instructions.
constexpr double kRoundTripCost = 64;
constexpr double kLaunchCost = 1e7;
/// One workgroup gets through a row this long in about the time of a launch.
constexpr double kShortRow = 32768;
/// Below this size even a table of all pairs is better stored than computed twice or without tiles.
constexpr double kHarmlessBytes = 32 << 20;

struct Draft {
  Group group;
  std::unordered_set<Term> seen = {};
  /// The axes of the reductions fused so far, which must be the same for all.
  std::optional<std::vector<Term>> rows = {};
  bool along_rows = false;
  int reductions = 0;
  std::optional<StageId> tiled = {};  ///< The one contraction or scan that it holds, or has room for.
  TermMap expansions = {};
};

struct Use {
  std::size_t draft = 0;
  Term read = nullptr;
  double evaluations = 0;
  bool in_tiles = false;  ///< It is an operand of a contraction.
};

class Fusion {
 public:
  explicit Fusion(Planner& planner)
      : planner_(planner),
        graph_(planner.graph()),
        profiles_(profile_stages(graph_)),
        uses_(profiles_.size()),
        initialises_(profiles_.size()) {}

  std::vector<Group> run() {
    for (auto id = graph_.order.rbegin(); id != graph_.order.rend(); ++id) place(*id);
    std::vector<Group> groups;
    for (auto draft = drafts_.rbegin(); draft != drafts_.rend(); ++draft) {
      TermMap done;
      for (Write& write : draft->group.writes) {
        for (Term& subscript : write.subscripts) subscript = resolve(*draft, subscript, done);
        write.value = resolve(*draft, write.value, done);
      }
      groups.push_back(std::move(draft->group));
    }
    return groups;
  }

 private:
  void place(StageId id) {
    const Stage& stage = graph_.stages[id];
    const bool must_store = stage.is_output() || stage.is_kept || stage.scatter || initialises_[id];
    if (!stage.value || (uses_[id].empty() && !stage.is_output() && !initialises_[id])) return;
    if (!must_store && (stage.is_map() ? should_inline_map(id) : fuse_reduction(id) || streams(id))) {
      for (const Use& use : uses_[id]) inline_use(use);
    } else if (!join_next_group(id)) {
      start_group(id);
    }
  }

  void note_reads(std::size_t draft, Term term, double evaluations, bool in_tiles) {
    if (!term->reads_memory || !drafts_[draft].seen.insert(term).second) return;
    if (term->kind == Kind::Read) uses_[term->ref].push_back({draft, term, evaluations, in_tiles});
    if (term->kind == Kind::Reduce) {
      evaluations = typical_points(term->axes) * typical_product(bounds_of(term));
      const Pattern pattern = drafts_[draft].group.pattern;
      in_tiles = pattern == Pattern::Contraction || pattern == Pattern::Streamed;
    }
    for (Term operand : term->operands) note_reads(draft, operand, evaluations, in_tiles);
  }

  Term inline_use(const Use& use) {
    if (++expansions_ > kMostExpansions) {
      fail(ErrorKind::Program,
           "'{}' is too large to store, and computing it wherever it is read takes more than the limit of a million "
           "operations",
           graph_.stages[use.read->ref].name);
    }
    Draft& draft = drafts_[use.draft];
    const Term value = draft.expansions[use.read] = graph_.expand(use.read);
    if (!draft.tiled && is_epilogue(use)) draft.tiled = profiles_[use.read->ref].finishes_tiled;
    note_reads(use.draft, value, use.evaluations, use.in_tiles);
    return value;
  }

  Term resolve(const Draft& draft, Term term, TermMap& done) {
    if (!term->reads_memory) return term;
    if (const auto known = done.find(term); known != done.end()) return known->second;
    Term resolved = nullptr;
    if (const auto expansion = draft.expansions.find(term); expansion != draft.expansions.end()) {
      resolved = resolve(draft, expansion->second, done);
    } else {
      std::vector<Term> operands;
      for (Term operand : term->operands) operands.push_back(resolve(draft, operand, done));
      resolved = graph_.terms.rebuild(term, std::move(operands));
    }
    return done[term] = resolved;
  }

  /// Each of the group's points reads its own element.
  bool is_epilogue(const Use& use) const {
    const std::vector<Term>& axes = drafts_[use.draft].group.axes;
    const auto is_covered = [&](Term axis) {
      return is_constant(axis->extent, 1) || contains(use.read->operands, axis);
    };
    return is_one_to_one(use.read->operands, graph_.stages[use.read->ref].shape, axes) &&
           std::all_of(axes.begin(), axes.end(), is_covered);
  }

  /// The stage's only use is one from which its contraction or scan could be fused.
  bool can_take_tiled(StageId id) const {
    const Use& use = uses_[id].front();
    const Draft& draft = drafts_[use.draft];
    return uses_[id].size() == 1 && is_epilogue(use) && draft.group.pattern == Pattern::Nest && !draft.rows &&
           draft.group.writes.size() == 1 && (!draft.tiled || draft.tiled == profiles_[id].finishes_tiled);
  }

  double repeats(StageId id) const {
    double evaluations = 0;
    for (const Use& use : uses_[id]) evaluations += use.evaluations;
    return evaluations / std::max(typical_product(graph_.stages[id].shape), 1.0);
  }

  /// It is too large to store, or so much larger than both its sources and its users that it should never be.
  bool streams(StageId id) const {
    const Stage& stage = graph_.stages[id];
    const Profile& profile = profiles_[id];
    if (stage.value->kind == Kind::Scan) return false;
    const double bytes = profile.points * static_cast<double>(size_of(stage.type));
    if (are_constant(stage.shape) && bytes > static_cast<double>(planner_.target().max_buffer_bytes)) return true;
    const auto is_smaller = [&](const Use& use) {
      return 4 * typical_points(drafts_[use.draft].group.axes) < profile.points;
    };
    if (!profile.is_expansive() || !std::all_of(uses_[id].begin(), uses_[id].end(), is_smaller)) return false;
    if (bytes > kHarmlessBytes || (stage.is_map() && !profile.finishes_tiled)) return true;
    const Term source = graph_.stages[profile.finishes_tiled.value_or(id)].value;
    return source->kind == Kind::Reduce && typical_product(bounds_of(source)) <= 64 && repeats(id) <= 4;
  }

  bool should_inline_map(StageId id) const {
    const std::vector<Use>& uses = uses_[id];
    const Profile& profile = profiles_[id];
    if (streams(id)) return true;
    if (profile.finishes_tiled) return can_take_tiled(id);
    if (uses.size() == 1 && repeats(id) <= 1) return true;
    if (uses.size() > kMostReadsOfOneStage) return false;
    if (std::any_of(uses.begin(), uses.end(), [](const Use& use) { return use.in_tiles; })) {
      return profile.points > 2 * profile.source_points || (profile.cost <= 8 && !profile.finishes_reduction);
    }
    if (profile.finishes_reduction) return uses.size() == 1 && suits_rows(uses.front());
    const double wasted = (repeats(id) - 1) * profile.points * profile.cost;
    return profile.cost <= 16 || wasted < profile.points * kRoundTripCost + kLaunchCost;
  }

  /// Whether a team of threads for each element that `use` reads would suit its group.
  bool suits_rows(const Use& use) const {
    const Draft& draft = drafts_[use.draft];
    const std::vector<Term>& rows = use.read->axes;
    const auto is_own = [&](Term axis) { return contains(draft.group.axes, axis); };
    return draft.group.pattern == Pattern::Nest && !draft.tiled && draft.reductions < kMostReductions &&
           !use.read->has_check && std::all_of(rows.begin(), rows.end(), is_own) &&
           (!draft.rows || *draft.rows == rows) &&
           typical_points(rows) <= 1.25 * typical_product(graph_.stages[use.read->ref].shape);
  }

  /// A reduction that the rest of its row waits for cannot be split across workgroups, so few long rows stay apart.
  bool can_wait_for(StageId id, const Use& use) const {
    const double rows = typical_points(use.read->axes);
    const double spread = typical_points(drafts_[use.draft].group.axes) / std::max(rows, 1.0);
    if (spread <= 1 && use.evaluations <= rows) return true;

    const std::span<const Term> extents = bounds_of(graph_.stages[id].value);
    const bool is_fixed = are_constant(extents);
    const bool along_rows = profiles_[id].reduces_along_rows;
    const double reduced = typical_product(extents);
    const double length = std::max(spread, reduced);
    const bool is_lopsided = spread > 4 * reduced && rows * spread > kShortRow * 32;
    if (planner_.plain() || is_lopsided || (use.read->axes.empty() && !is_fixed)) return false;
    if (const auto limit = static_cast<double>(planner_.target().quirks.loop_iteration_limit); limit > 0) {
      if (along_rows ? length > 4 * limit : !is_fixed || length > limit / 16) return false;
    }
    const double together = along_rows ? 1 : std::min(rows, 32.0);
    return rows / together >= planner_.target().compute_units || length * together <= kShortRow;
  }

  bool fuse_reduction(StageId id) {
    const Profile& profile = profiles_[id];
    const Use& use = uses_[id].front();
    Draft& draft = drafts_[use.draft];
    if (profile.finishes_tiled) {
      if (!can_take_tiled(id)) return false;
      draft.group.pattern = profile.is_contraction ? Pattern::Contraction : Pattern::Scan;
      return true;
    }
    if (uses_[id].size() > 1 || !suits_rows(use) || (draft.rows && draft.along_rows != profile.reduces_along_rows))
      return false;

    if (!can_wait_for(id, use)) return false;
    draft.rows = use.read->axes;
    draft.along_rows = profile.reduces_along_rows;
    ++draft.reductions;
    return true;
  }

  /// Stores a map from the group that runs next, which saves reading it back or reading their inputs twice.
  bool join_next_group(StageId id) {
    const Stage& stage = graph_.stages[id];
    if (drafts_.empty() || planner_.plain() || !stage.is_map() || profiles_[id].finishes_tiled) return false;
    const std::size_t next = drafts_.size() - 1;
    Draft& draft = drafts_[next];
    const std::vector<Term>& axes = draft.group.axes;
    if (draft.group.pattern != Pattern::Nest || draft.tiled || draft.group.writes.size() >= kMostWrites ||
        std::ssize(draft.group.writes) * 3 >= planner_.target().max_buffers || stage.axes.size() > axes.size()) {
      return false;
    }

    std::vector<Use> inside;
    std::copy_if(uses_[id].begin(), uses_[id].end(), std::back_inserter(inside),
                 [&](const Use& use) { return use.draft == next; });
    const auto own = std::find_if(inside.begin(), inside.end(),
                                  [&](const Use& use) { return is_one_to_one(use.read->operands, stage.shape, axes); });
    const std::vector<Term> subscripts =
        own != inside.end() ? own->read->operands : std::vector(axes.begin(), axes.begin() + std::ssize(stage.axes));
    if (!is_one_to_one(subscripts, stage.shape, axes)) return false;
    const Use write = {next, graph_.terms.read(id, stage.type, subscripts), typical_points(axes)};
    const bool is_whole = is_epilogue(write);
    const auto is_never_empty = [&](Term axis) { return contains(subscripts, axis) || axis->extent->low > 0; };
    const bool is_row_result =
        profiles_[id].finishes_reduction && suits_rows(write) && std::all_of(axes.begin(), axes.end(), is_never_empty);
    const bool is_cheap = inside.size() <= 1 ? inside.empty() || own != inside.end()
                                             : own != inside.end() && inside.size() <= 4 && profiles_[id].cost <= 16;
    if (!is_cheap || !(is_whole || is_row_result)) return false;

    for (const Use& use : inside) inline_use(use);
    draft.group.writes.insert(draft.group.writes.begin(), {id, subscripts, inline_use(write)});
    return true;
  }

  void start_group(StageId id) {
    const Stage& stage = graph_.stages[id];
    const Profile& profile = profiles_[id];
    Draft draft = {{stage.name, Pattern::Nest, stage.axes, {{id, stage.axes, stage.value}}}};
    Write& write = draft.group.writes.front();
    draft.tiled = profile.finishes_tiled;
    if (stage.scatter) {
      draft.group.pattern = Pattern::Scatter;
      write.subscripts = stage.scatter->subscripts;
      if (stage.scatter->initial) initialises_[*stage.scatter->initial] = true;
    } else if (const Term streamed = claim_streamed(planner_, id)) {
      draft.group.pattern = Pattern::Streamed;
      write.value = streamed;
    } else if (profile.finishes_tiled == id) {
      draft.group.pattern = profile.is_contraction ? Pattern::Contraction : Pattern::Scan;
    } else if (stage.value->kind == Kind::Reduce) {
      draft.rows = stage.value->axes;
      draft.along_rows = profile.reduces_along_rows;
    }
    std::vector<Term> roots = write.subscripts;
    roots.push_back(write.value);
    drafts_.push_back(std::move(draft));
    for (Term root : roots) note_reads(drafts_.size() - 1, root, typical_points(stage.axes), false);
  }

  Planner& planner_;
  Graph& graph_;
  std::vector<Profile> profiles_;
  std::vector<std::vector<Use>> uses_;
  std::vector<bool> initialises_;  ///< A scatter starts from it.
  std::vector<Draft> drafts_;      ///< Last to run first.
  int expansions_ = 0;
};

}  // namespace

std::vector<Group> fuse(Planner& planner) { return Fusion(planner).run(); }

}  // namespace lanecast::schedule
