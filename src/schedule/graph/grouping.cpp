// Stages are taken last first, so that each knows all its uses. Inlining one only records what each read of it
// stands for, and the terms are rebuilt once at the end, which keeps long chains linear.

#include "schedule/graph/grouping.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "schedule/graph/cost.h"
#include "schedule/graph/draft.h"
#include "schedule/graph/operand_parts.h"
#include "schedule/graph/slabs.h"
#include "schedule/graph/step_loops.h"
#include "schedule/terms/typical.h"
#include "support/fail.h"

namespace lanecast::schedule {
namespace {

constexpr int kMostExpansions = 1'000'000;
constexpr std::size_t kMostWrites = 8;
/// A tile loads an operand once for about this many cells of the other side.
constexpr double kTileSide = 128;

class Grouper {
 public:
  Grouper(Graph& graph, const Machine& machine, const GroupingRules& rules)
      : graph_(graph), machine_(machine), rules_(rules), drafts_(graph, machine) {}

  std::vector<Group> run() {
    for (auto id = graph_.order.rbegin(); id != graph_.order.rend(); ++id) place(*id);
    std::vector<Group> groups;
    for (auto draft = drafts_.all.rbegin(); draft != drafts_.all.rend(); ++draft) {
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
  const Profile& profile(StageId id) const { return drafts_.profiles[id]; }

  void place(StageId id) {
    const Stage& stage = graph_.stages[id];
    const std::vector<Use>& uses = drafts_.uses[id];
    if (!stage.value || (uses.empty() && !stage.is_output() && stage.role == Role::None)) return;
    const bool may_inline = !stage.is_output() && !stage.is_kept && !stage.scatter;
    const bool may_move = may_inline && !is_held_by_loop(id);
    if ((may_inline && rules_.never_stored.contains(id)) ||
        (may_move && stage.is_map() && drafts_.should_inline_map(id))) {
      inline_uses(id);
    } else if (stage.scatter || !stream(id)) {
      if (may_move && !stage.is_map() && take_in(id)) {
        inline_uses(id);
      } else if (const std::optional<int> other = may_inline ? parts_beside_uses(id) : std::nullopt) {
        store_in_parts(id, *other);
      } else if (is_apart_by_loop(id) || !join_next_group(id)) {
        start_group(id);
      }
    }
  }

  /// Whether computing the stage where it is read would repeat work at each step, or set a loop among teams or tiles.
  bool is_held_by_loop(StageId id) const {
    constexpr double kFreeInLoop = 4;
    const Stage& stage = graph_.stages[id];
    const bool is_free = stage.is_map() && !profile(id).finishes && !stage.value->has_loop &&
                         (profile(id).cost <= kFreeInLoop || profile(id).is_expansive());
    return std::ranges::any_of(drafts_.uses[id], [&](const Use& use) {
      const Draft& draft = drafts_.all[use.draft];
      if (draft.group.step_loop != stage.step_loop && !is_free) return true;
      if (!stage.value->has_loop) return draft.has_loop && !stage.is_map();
      return !stage.is_map() || drafts_.uses[id].size() > 1 || draft.group.pattern != Pattern::Nest || draft.rows ||
             draft.tiled || use.loop || !drafts_.is_epilogue(use);
    });
  }

  /// Whether the stage must not join the group that runs next.
  bool is_apart_by_loop(StageId id) const {
    if (drafts_.all.empty()) return true;
    const Stage& stage = graph_.stages[id];
    const Draft& next = drafts_.all.back();
    // A start that only copies may yet be dropped.
    const auto only_copies = [&](const Stage& start) {
      return start.role == Role::Start && start.value->kind == Kind::Read && !graph_.stages[start.value->ref].is_map();
    };
    return next.group.step_loop != stage.step_loop || only_copies(stage) ||
           only_copies(graph_.stages[next.group.root]) ||
           sets_progress(graph_, {.root = id, .step_loop = stage.step_loop}) || (stage.value->has_loop && next.rows) ||
           (next.has_loop && drafts_.tiled_behind(id));
  }

  /// Has the groups that use a reduction or a scan compute it, if that pays.
  bool take_in(StageId id) {
    const Use& use = drafts_.uses[id].front();
    Draft& draft = drafts_.all[use.draft];
    const bool is_streamed = streams_.contains(id);
    if (profile(id).is_tiled && drafts_.can_take_tiled(id)) {
      draft.group.pattern = graph_.stages[id].is_reduction() ? Pattern::Product : Pattern::Scan;
      draft.group.is_repeated = is_streamed;
    } else if (!graph_.stages[id].is_reduction()) {
      return drafts_.can_take_scan(id);
    } else if (is_streamed && drafts_.evaluations(id) > 0) {
      return false;  // A nest would add its terms in another order, and so give it a second value.
    } else if (drafts_.can_ride_along(id)) {
      ++draft.reductions;
    } else if (drafts_.can_take_rows(id)) {
      draft.rows = use.read->axes;
      draft.along_rows = profile(id).reduces_along_rows;
      draft.lengths.push_back(graph_.terms.product(bounds_of(graph_.stages[id].value)));
      ++draft.reductions;
    } else {
      return drafts_.should_recompute(id, id);
    }
    return true;
  }

  void note_reads(std::size_t draft, Term term, Use context) {
    if (!term->reads_memory || !drafts_.all[draft].seen.insert(term).second) return;
    if (term->kind == Kind::Read) {
      Use& use = drafts_.uses[term->ref].emplace_back(context);
      use.read = term;
      const double points = typical_points(term->axes);
      if (use.in_tiles) use.evaluations = points * std::ceil(use.evaluations / std::max(points, 1.0) / kTileSide);
    } else if (term->kind == Kind::Loop) {
      drafts_.all[draft].has_loop = true;
      context.loop = term;
    } else if (term->kind == Kind::Reduce) {
      const Pattern pattern = drafts_.all[draft].group.pattern;
      context = {draft, nullptr, typical_steps(term), pattern == Pattern::Product || pattern == Pattern::Stream, term};
    }
    for (Term operand : term->operands) note_reads(draft, operand, context);
  }

  void inline_uses(StageId id) {
    for (const Use& use : drafts_.uses[id]) inline_use(use);
  }

  Term inline_use(Use use) {
    const StageId id = use.read->ref;
    if (++expansions_ > kMostExpansions) {
      fail(ErrorKind::Program,
           "'{}' is too large to store, and computing it wherever it is read takes more than the limit of a million "
           "operations",
           graph_.stages[id].name);
    }
    Draft& draft = drafts_.all[use.draft];
    const Term value = draft.expansions[use.read] = graph_.expand(use.read);
    draft.group.computed.push_back(id);
    draft.instructions += cost_of(graph_.stages[id].value);
    if (!draft.tiled && drafts_.is_epilogue(use)) draft.tiled = drafts_.tiled_behind(id);
    if (use.in_tiles) use.evaluations *= kTileSide;
    note_reads(use.draft, value, use);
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

  /// The stage's value with the table's cells written out, and its statistics too unless they are to be `stored`.
  /// Those then get a pass of their own.
  Group gather(StageId id, StageId table, bool stored, std::vector<Term>& cells) {
    const Stage& stage = graph_.stages[id];
    Group group = {id, Pattern::Stream, stage.axes, {}, {id}};
    std::vector<Term> depths;  // The axes of the products written out so far, whose operands stay as they are.
    const auto is_wanted = [&](Term read, int depth) {
      const Profile& source = profile(read->ref);
      const bool is_cell = !source.tables.empty() && source.points >= 0.8 * profile(table).points;
      const bool wanted = is_subset(read->axes, stage.axes)
                              ? source.statistic_of == table && !is_cell && (depth == 0 || !stored)
                              : is_cell && !depends_on(read, depths);
      if (!wanted) return false;
      group.computed.push_back(read->ref);
      if (is_cell && graph_.stages[read->ref].is_reduction())
        depths = joined(std::move(depths), graph_.stages[read->ref].value->bound);
      if (read->ref == table) cells = read->operands;
      return true;
    };
    group.writes = {{id, stage.axes, graph_.expand_all(stage.value, is_wanted)}};
    return group;
  }

  /// How much of the making of the table a stream saves.
  double share_of(StageId table, bool is_weighted) const {
    const auto is_needed = [&](StageId id) { return graph_.stages[id].is_output() || drafts_.evaluations(id) > 0; };
    if (std::ranges::any_of(profile(table).cell_maps, is_needed)) return 0;
    // A weighted sum makes the statistics of its own rows on the way.
    const std::set<int>& passes = profile(table).passes;
    const bool has_both = *passes.begin() < 0 && *passes.rbegin() >= 0;
    return 1.0 / static_cast<double>(passes.size() - (has_both && is_weighted ? 1 : 0));
  }

  /// Nothing else needs the stages that the group computes on the way to its root.
  bool is_sole_reader(const Group& group) const {
    const std::set<StageId> stages(group.computed.begin(), group.computed.end());
    std::map<StageId, std::set<StageId>> readers;
    for (const StageId id : stages) {
      for (Term read : find_all(graph_.stages[id].value, Kind::Read)) readers[read->ref].insert(id);
    }
    return std::ranges::all_of(stages, [&](StageId id) {
      const Stage& stage = graph_.stages[id];
      return id == group.root || (!stage.home && !stage.is_kept && std::ssize(readers[id]) == profile(id).readers);
    });
  }

  /// Makes the stage a write of a stream over the product that it reduces: one that is there, or a new one.
  bool stream(StageId id) {
    const std::optional<StageId> table = profile(id).statistic_of;
    if (!table || machine_.plain || rules_.never_streamed.contains(id)) return false;
    if (graph_.stages[*table].step_loop != graph_.stages[id].step_loop) return false;
    // A stream would need the operands of its own product, which are then the cells of a larger table.
    const std::optional<StageId> earlier = profile(*table).statistic_of;
    if (earlier && profile(*earlier).points > 4 * profile(*table).points) return false;
    for (const bool stored : {false, true}) {
      std::vector<Term> cells;
      Group group = gather(id, *table, stored, cells);
      const std::optional<Stream> found =
          cells.empty() ? std::nullopt : find_stream(graph_, machine_.target, group.axes, group.writes);
      // A stream can take only slabs along its own axes.
      const auto needs_whole = [&](Term read) {
        return needs_slabs(graph_, machine_, read->ref) && !depends_on(read, group.axes);
      };
      if (!found || std::ranges::any_of(group.reads(), needs_whole)) continue;
      // Elsewhere a nest would make such a table, and so give its cells other bits.
      if (!profile(*table).is_tiled && !is_sole_reader(group)) return false;
      for (auto [known, end] = streams_.equal_range(*table); known != end; ++known) {
        if (join_stream(known->second.first, known->second.second, group, cells)) return true;
      }
      if (found->scores[0].cells() > 1.25 * profile(*table).points ||
          !rules_.stream_pays(*found, share_of(*table, found->weighted.has_value())))
        return false;
      for (const StageId part : group.computed) {
        if (profile(part).is_tiled && profile(part).points >= 0.8 * profile(*table).points)
          streams_.insert({part, {drafts_.all.size(), cells}});
      }
      add_draft({std::move(group)});
      return true;
    }
    return false;
  }

  bool join_stream(std::size_t place, const std::vector<Term>& its_cells, const Group& group,
                   const std::vector<Term>& cells) {
    Group& stream = drafts_.all[place].group;
    const auto is_too_soon = [&](const Use& use) { return use.draft >= place; };
    const Stage& stage = graph_.stages[group.root];
    if (stream.step_loop != stage.step_loop || stage.role == Role::Start) return false;
    if (std::ranges::any_of(drafts_.uses[group.root], is_too_soon) || !has_room(drafts_.all[place], group.root) ||
        its_cells.size() != cells.size())
      return false;
    // Both name the table's cells, which tells whose axes are whose. Any others are the values' columns.
    TermMap same;
    for (std::size_t n = 0; n < cells.size(); ++n) {
      if (contains(group.axes, cells[n]) && contains(stream.axes, its_cells[n])) same[cells[n]] = its_cells[n];
    }
    Write write = group.writes[0];
    std::vector<Term> axes = stream.axes;
    for (Term& axis : write.subscripts) {
      if (same.contains(axis) && same[axis]->extent != axis->extent) return false;
      if (!same.contains(axis)) axes.push_back(axis);
      axis = graph_.terms.substitute(axis, same);
    }
    write.value = graph_.terms.substitute(write.value, same);
    std::vector<Write> writes = stream.writes;
    writes.push_back(write);
    const std::optional<Stream> found = find_stream(graph_, machine_.target, axes, writes);
    if (!found || found->scores.size() > 1 ||
        !is_subset(joined(found->batch().axes, found->rows().axes), write.subscripts) || !rules_.stream_pays(*found, 1))
      return false;
    stream.axes = std::move(axes);
    stream.writes = std::move(writes);
    stream.computed.insert(stream.computed.end(), group.computed.begin(), group.computed.end());
    note_reads(place, write.value, {place, nullptr, typical_points(write.subscripts)});
    return true;
  }

  bool has_room(const Draft& draft, StageId id) const {
    const std::vector<Write>& writes = draft.group.writes;
    return writes.size() < kMostWrites && std::ssize(writes) * 3 < machine_.target.max_buffers && !draft.is_table &&
           !draft.group.is_start && !needs_slabs(graph_, machine_, id);
  }

  /// Makes the next group, a map of the stage, the epilogue of the product that the stage is or finishes. So a layer
  /// that is kept both before and after its activation is one launch.
  bool join_as_product(StageId id, StageId product) {
    const std::size_t next = drafts_.all.size() - 1;
    Draft& draft = drafts_.all[next];
    const auto is_inside = [&](const Use& use) { return use.draft == next; };
    const auto use = std::ranges::find_if(drafts_.uses[id], is_inside);
    const auto is_whole = [&](const Write& write) { return is_subset(draft.group.axes, write.subscripts); };
    if (std::ranges::count_if(drafts_.uses[id], is_inside) != 1 || !graph_.stages[product].is_reduction() ||
        draft.group.pattern != Pattern::Nest || draft.rows || draft.tiled.value_or(product) != product ||
        !has_room(draft, id) || use->loop || use->read->operands != draft.group.axes || !drafts_.is_epilogue(*use) ||
        !std::ranges::all_of(draft.group.writes, is_whole) ||
        std::ranges::any_of(draft.seen, [](Term term) { return term->has_reduction; }))
      return false;
    if (id == product) {
      draft.group.pattern = Pattern::Product;
      draft.group.is_repeated = streams_.contains(id);
    }
    draft.group.writes.insert(draft.group.writes.begin(), {id, draft.group.axes, inline_use(*use)});
    return true;
  }

  /// Stores a map from the group that runs next, which saves reading it back or reading their inputs twice.
  bool join_next_group(StageId id) {
    const Stage& stage = graph_.stages[id];
    if (drafts_.all.empty() || machine_.plain) return false;
    if (const std::optional<StageId> tiled = drafts_.tiled_behind(id)) return join_as_product(id, *tiled);
    if (!stage.is_map()) return false;
    const std::size_t next = drafts_.all.size() - 1;
    Draft& draft = drafts_.all[next];
    const std::vector<Term>& axes = draft.group.axes;
    if (draft.group.pattern != Pattern::Nest || draft.tiled || !has_room(draft, id) || drafts_.would_overfill(id) ||
        stage.axes.size() > axes.size()) {
      return false;
    }

    std::vector<Use> inside;
    std::ranges::copy_if(drafts_.uses[id], std::back_inserter(inside),
                         [&](const Use& use) { return use.draft == next; });
    const auto own = std::ranges::find_if(
        inside, [&](const Use& use) { return is_one_to_one(use.read->operands, stage.shape, axes); });
    const std::vector<Term> subscripts =
        own != inside.end() ? own->read->operands : std::vector(axes.begin(), axes.begin() + std::ssize(stage.axes));
    if (!is_one_to_one(subscripts, stage.shape, axes)) return false;
    const Use write = {next, graph_.terms.read(id, stage.type, subscripts), typical_points(axes)};
    const auto is_never_empty = [&](Term axis) { return contains(subscripts, axis) || axis->extent->low > 0; };
    const bool is_row_result =
        profile(id).finishes && drafts_.suits_rows(write) && std::ranges::all_of(axes, is_never_empty);
    const bool is_cheap = inside.size() <= 1 ? inside.empty() || own != inside.end()
                                             : own != inside.end() && inside.size() <= 4 && profile(id).cost <= 16;
    const std::optional<StageId> reduction = profile(id).finishes;
    if (reduction && draft.rows && draft.along_rows != profile(*reduction).reduces_along_rows) return false;
    if (!is_cheap || !(drafts_.is_epilogue(write) || is_row_result)) return false;

    for (const Use& use : inside) inline_use(use);
    draft.group.writes.insert(draft.group.writes.begin(), {id, subscripts, inline_use(write)});
    return true;
  }

  /// Set if every use is an operand that matrix units take in parts, and in the same ones.
  std::optional<int> parts_beside_uses(StageId id) {
    const Stage& stage = graph_.stages[id];
    if (machine_.plain || stage.step_loop >= 0 || !(stage.is_map() || stage.is_reduction()) ||
        needs_slabs(graph_, machine_, id))
      return std::nullopt;
    std::set<std::optional<int>> others;
    for (const Use& use : drafts_.uses[id]) {
      const bool is_operand = use.in_tiles && use.loop && drafts_.all[use.draft].group.pattern == Pattern::Product;
      others.insert(is_operand ? parts_beside(graph_, machine_.target, use.loop, use.read) : std::nullopt);
    }
    return others.size() == 1 ? *others.begin() : std::nullopt;
  }

  void store_in_parts(StageId id, int other) {
    start_group(id);
    const std::vector<Write>& parts = drafts_.all.back().group.writes = write_parts(graph_, id, other);
    for (const Use& use : drafts_.uses[id])
      drafts_.all[use.draft].expansions[use.read] = read_parts(graph_.terms, parts, use.read);
  }

  void start_group(StageId id) {
    const Stage& stage = graph_.stages[id];
    Draft draft = {{id, Pattern::Nest, stage.axes, {{id, stage.axes, stage.value}}, {id}}};
    draft.tiled = drafts_.tiled_behind(id);
    if (stage.scatter) {
      draft.group.pattern = Pattern::Scatter;
      draft.group.writes[0].subscripts = stage.scatter->subscripts;
    } else if (stage.recurrence) {
      draft.group.pattern = Pattern::Recurrence;
    } else if (profile(id).is_tiled) {
      draft.group.pattern = stage.is_reduction() ? Pattern::Product : Pattern::Scan;
      draft.group.is_repeated = streams_.contains(id);
    } else if (stage.is_reduction()) {
      draft.rows = stage.value->axes;
      draft.lengths = {graph_.terms.product(bounds_of(stage.value))};
      draft.along_rows = profile(id).reduces_along_rows;
    }
    add_draft(std::move(draft));
    if (!stage.scatter || stage.scatter->covers_all) return;

    std::vector<Term> axes;
    for (Term extent : stage.shape) axes.push_back(graph_.terms.axis("i", extent));
    const std::optional<StageId> initial = stage.scatter->initial;
    const Term first =
        initial ? graph_.terms.cast(stage.type, graph_.terms.read(*initial, graph_.stages[*initial].type, axes))
                : graph_.terms.constant(stage.type, 0);
    add_draft({{.root = id, .axes = axes, .writes = {{id, axes, first}}, .is_start = true}});
  }

  void add_draft(Draft draft) {
    const std::size_t place = drafts_.all.size();
    draft.group.step_loop = graph_.stages[draft.group.root].step_loop;
    draft.is_table = needs_slabs(graph_, machine_, draft.group.root);
    const Group& group = drafts_.all.emplace_back(std::move(draft)).group;
    for (Term root : terms_of(group.writes)) note_reads(place, root, {place, nullptr, typical_points(group.axes)});
  }

  Graph& graph_;
  const Machine& machine_;
  const GroupingRules& rules_;
  Drafts drafts_;
  /// For each product that is streamed: each such draft, and the subscripts at which that reads the cells.
  std::multimap<StageId, std::pair<std::size_t, std::vector<Term>>> streams_;
  int expansions_ = 0;
};

}  // namespace

std::vector<Group> group_stages(Graph& graph, const Machine& machine, const GroupingRules& rules) {
  return Grouper(graph, machine, rules).run();
}

}  // namespace lanecast::schedule
