#include "schedule/graph/slabs.h"

#include <algorithm>
#include <array>
#include <map>

#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

/// A slab is this many rows, or a multiple, where it can be, so that it is whole tiles.
constexpr std::int64_t kTileRows = 256;

/// How one axis is cut. The last slab overlaps the one before it, so that all have one length.
struct Cut {
  Term within = nullptr;    ///< The axis along a slab.
  Term position = nullptr;  ///< In the whole.
  Term is_fresh = nullptr;  ///< No earlier slab had the position.
};

class SlabCutter {
 public:
  SlabCutter(Graph& graph, const Machine& machine, std::vector<Group>& groups)
      : graph_(graph), terms_(graph.terms), machine_(machine), pending_(groups) {
    for (const Group& group : groups) {
      for (const Write& write : group.writes) {
        if (needs_slabs(graph, machine, write.stage)) makers_[write.stage] = group;
      }
    }
  }

  void run() {
    if (makers_.empty()) return;
    std::vector<Group> done;  // Last first.
    while (!pending_.empty()) {
      Group group = std::move(pending_.back());
      pending_.pop_back();
      if (is_table(group.root) && !needed_whole_.contains(group.root)) continue;
      const std::size_t first = done.size();
      const std::vector<Term> axes = is_table(group.root) ? std::vector<Term>() : cut_axes(group);
      if (axes.empty()) {
        done.push_back(std::move(group));
      } else {
        make_loop(group, axes, done);
      }
      for (std::size_t n = first; n < done.size(); ++n) {
        for (Term read : done[n].reads()) needed_whole_.insert(read->ref);
      }
    }
    pending_.assign(done.rbegin(), done.rend());
  }

 private:
  bool is_table(StageId id) const { return makers_.contains(id); }

  /// The place of the subscript that is `position`, if the table can be made for part of it alone.
  std::optional<std::size_t> place_of(Term read, Term position) const {
    const Group& maker = makers_.at(read->ref);
    const auto place = static_cast<std::size_t>(std::ranges::find(read->operands, position) - read->operands.begin());
    if (place == read->operands.size() || is_scanned(maker, maker.writes[0].subscripts[place])) return std::nullopt;
    return place;
  }

  bool is_scanned(const Group& group, Term axis) const {
    if (group.pattern == Pattern::Recurrence) return axis == graph_.stages[group.root].recurrence->along;
    return std::ranges::any_of(find_all(terms_of(group.writes), Kind::Scan),
                               [&](Term scan) { return scan->operands[1] == axis; });
  }

  std::vector<Term> table_reads(const Group& group) const {
    std::vector<Term> reads = group.reads();
    std::erase_if(reads, [&](Term read) { return !is_table(read->ref); });
    return reads;
  }

  Term largest_behind(const Group& group, std::set<StageId>& seen) {
    Term bytes = terms_.number(0);
    for (Term read : table_reads(group)) {
      if (!seen.insert(read->ref).second) continue;
      for (Term other : {graph_.bytes_of(read->ref), largest_behind(makers_.at(read->ref), seen)})
        bytes = typical(other) > typical(bytes) ? other : bytes;
    }
    return bytes;
  }

  /// Cuts the group's outermost axes that all its tables follow, until a slab is within the budget.
  std::vector<Term> cut_axes(const Group& group) {
    const std::vector<Term> reads = table_reads(group);
    if (reads.empty()) return {};
    std::set<StageId> seen;
    Term bytes = largest_behind(group, seen);
    const Term one = terms_.number(1);
    std::vector<Term> axes;
    std::vector<std::pair<Term, std::int64_t>> lengths;  // In units that keep the axis's alignment.
    for (Term axis : reads[0]->operands) {
      const auto follows = [&](Term read) {
        return place_of(read, axis) && graph_.stages[read->ref].shape[*place_of(read, axis)] == axis->extent;
      };
      if (bytes->high <= machine_.table_budget()) break;
      if (!contains(group.axes, axis) || contains(axes, axis) || is_scanned(group, axis) ||
          !std::ranges::all_of(reads, follows))
        continue;
      bytes = terms_.floor_div(bytes, terms_.max(axis->extent, one));
      const Term fitting =
          terms_.max(terms_.floor_div(terms_.number(machine_.table_budget()), terms_.max(bytes, one)), one);
      axes.push_back(axis);
      lengths.push_back(slab_length(axis->extent, fitting, axis == reads[0]->operands.back()));
    }
    std::vector<Term> counts;
    for (std::size_t n = 0; n < axes.size(); ++n)
      counts.push_back(terms_.ceil_div(axes[n]->extent, terms_.mul(lengths[n].first, lengths[n].second)));
    steps_ = terms_.product(counts);
    cuts_.assign(axes.size(), {});
    step_loop_ = group.step_loop;
    SizeExpr rest = graph_.step_inside(step_loop_);
    for (std::size_t n = axes.size(); n-- > 0;) {
      const SizeExpr count = to_size_expr(counts[n]);
      cuts_[n] =
          cut(axes[n], lengths[n].first, lengths[n].second, n == 0 ? rest : SizeExpr::make(SizeOp::Mod, {rest, count}));
      rest = SizeExpr::make(SizeOp::Div, {rest, count});
    }
    return axes;
  }

  std::pair<Term, std::int64_t> slab_length(Term extent, Term fitting, bool is_innermost) {
    if (are_constant(std::array{extent, fitting})) {
      const std::int64_t whole = *constant_of(extent);
      const std::int64_t most = *constant_of(fitting);
      const std::int64_t granule = most >= kTileRows ? kTileRows : 1;
      const std::int64_t length =
          std::min(round_up(ceil_div(whole, ceil_div(whole, most / granule * granule)), granule), whole);
      const std::int64_t unit = std::min(alignment_of(extent), alignment_of(terms_.number(length)));
      return {terms_.number(length / unit), unit};
    }
    const std::int64_t unit = is_innermost ? std::min<std::int64_t>(alignment_of(extent), 16) : 1;
    const Term units = terms_.max(terms_.floor_div(terms_.min(fitting, extent), unit), terms_.number(1));
    return {graph_.limits.as_one_size("slab", units, extent, unit), unit};
  }

  Cut cut(Term axis, Term units, std::int64_t unit, const SizeExpr& slab) {
    const Term last = terms_.sub(terms_.floor_div(axis->extent, unit), units);
    const SizeExpr wanted = slab * to_size_expr(units);
    const SizeExpr first = SizeExpr::make(SizeOp::Min, {wanted, to_size_expr(last)});
    const Term within = terms_.axis(axis->name, terms_.mul(units, unit));
    const Term start = terms_.step(axis->name + "_start", first, terms_.add(last, 1));
    const Term overlap = terms_.step("overlap", wanted - first, units);
    return {within, terms_.add(terms_.mul(start, unit), within),
            terms_.negation(terms_.less(within, terms_.mul(overlap, unit)))};
  }

  /// The group on one slab. `axes` has its axis for each cut, or null where it has none.
  Group on_slab(Group group, const std::vector<Term>& axes) {
    TermMap positions;
    Term is_fresh = terms_.truth(true);
    for (std::size_t n = 0; n < axes.size(); ++n) {
      if (!axes[n]) continue;
      positions[axes[n]] = cuts_[n].position;
      std::ranges::replace(group.axes, axes[n], cuts_[n].within);
      is_fresh = terms_.both(is_fresh, cuts_[n].is_fresh);
    }
    TermMap done;
    const auto to_slab = [&](Term term) {
      return term->kind == Kind::Read && is_table(term->ref) ? slab_read(term) : term;
    };
    for (Write& write : group.writes) {
      for (Term& subscript : write.subscripts)
        subscript = terms_.rewrite(terms_.substitute(subscript, positions), to_slab, done);
      write.value = terms_.rewrite(terms_.substitute(write.value, positions), to_slab, done);
      if (group.pattern == Pattern::Scatter && graph_.stages[write.stage].scatter->accumulates)
        write.value = terms_.where(is_fresh, write.value, terms_.constant(write.value->type, 0));
    }
    group.loop = loops_;
    group.steps = steps_;
    group.step_loop = step_loop_;
    return group;
  }

  /// The read of a table's slab, or of the whole if it follows no cut.
  Term slab_read(Term read) {
    std::vector<std::size_t> places;
    std::vector<Term> subscripts = read->operands;
    std::vector<Term> shape = graph_.stages[read->ref].shape;
    for (const Cut& cut : cuts_) {
      const std::optional<std::size_t> place = place_of(read, cut.position);
      if (!place) return read;
      places.push_back(*place);
      subscripts[*place] = cut.within;
      shape[*place] = cut.within->extent;
    }
    const auto [slab, is_new] = slabs_[read->ref].try_emplace(places, 0);
    if (is_new) slab->second = graph_.add_scratch(graph_.stages[read->ref].name, read->type, std::move(shape));
    return terms_.read(slab->second, read->type, std::move(subscripts));
  }

  /// The axes by which an earlier group walks the loop's tables as the loop does, if nothing else stands in the way.
  std::vector<Term> axes_to_join(const Group& group, std::span<const Group> loop,
                                 const std::set<StageId>& read_before) const {
    const std::vector<Term> reads = table_reads(group);
    const auto known = std::ranges::find_if(reads, [&](Term read) { return slabs_.contains(read->ref); });
    if (known == reads.end() || group.pattern == Pattern::Scatter || group.is_start) return {};
    std::vector<Term> axes;
    for (const std::size_t place : slabs_.at((*known)->ref).begin()->first) {
      const Term axis = axes.emplace_back((*known)->operands[place]);
      if (!contains(group.axes, axis) || axis->extent != graph_.stages[(*known)->ref].shape[place] ||
          is_scanned(group, axis) || std::ranges::count(axes, axis) > 1 ||
          !std::ranges::all_of(reads, [&](Term read) { return place_of(read, axis).has_value(); }))
        return {};
    }
    for (const Write& write : group.writes) {
      if (read_before.contains(write.stage) || !is_subset(axes, write.subscripts)) return {};
      for (const Group& later : loop) {
        for (Term read : later.reads()) {
          for (std::size_t n = 0; read->ref == write.stage && n < axes.size(); ++n) {
            if (read->operands[std::ranges::find(write.subscripts, axes[n]) - write.subscripts.begin()] !=
                cuts_[n].position)
              return {};
          }
        }
      }
    }
    return axes;
  }

  void make_loop(const Group& last, const std::vector<Term>& axes, std::vector<Group>& done) {
    const std::size_t first = done.size();
    slabs_.clear();
    done.push_back(on_slab(last, axes));
    std::set<StageId> read_before;  // By the groups that stay ahead of the loop.
    bool may_join = true;
    for (std::size_t n = pending_.size(); n-- > 0;) {
      const Group& group = pending_[n];
      // What an earlier group reads may have been overwritten by now.
      const std::optional<Scatter>& scatter = graph_.stages[group.root].scatter;
      may_join = may_join && group.step_loop == step_loop_ && !(scatter && scatter->initial);
      if (is_table(group.root)) {
        for (const auto& [places, slab] : slabs_[group.root]) done.push_back(slab_maker(group, places, slab));
        if (slabs_[group.root].empty()) slabs_.erase(group.root);
        const auto reads_it = [&](const Group& later) {
          return std::ranges::count(later.reads(), group.root, &TermNode::ref) > 0;
        };
        if (!needed_whole_.contains(group.root) && !read_before.contains(group.root) &&
            std::none_of(done.begin() + static_cast<std::ptrdiff_t>(first), done.end(), reads_it))
          continue;
      } else if (const std::vector<Term> own = axes_to_join(group, std::span(done).subspan(first), read_before);
                 may_join && !own.empty()) {
        done.push_back(on_slab(group, own));
        pending_.erase(pending_.begin() + static_cast<std::ptrdiff_t>(n));
        continue;
      }
      for (Term read : group.reads()) read_before.insert(read->ref);
    }
    ++loops_;
  }

  Group slab_maker(const Group& maker, const std::vector<std::size_t>& places, StageId slab) {
    std::vector<Term> axes;
    for (const std::size_t place : places) axes.push_back(maker.writes[0].subscripts[place]);
    Group group = on_slab(maker, axes);
    group.is_repeated = true;
    group.writes[0].stage = slab;
    for (std::size_t n = 0; n < places.size(); ++n) group.writes[0].subscripts[places[n]] = cuts_[n].within;
    return group;
  }

  Graph& graph_;
  Terms& terms_;
  const Machine& machine_;
  std::vector<Group>& pending_;
  std::map<StageId, Group> makers_;
  std::set<StageId> needed_whole_;
  int loops_ = 0;
  // Of the present loop.
  int step_loop_ = -1;
  std::vector<Cut> cuts_;
  Term steps_ = nullptr;
  /// For each table, and each choice of its axes for the cuts, the stage that holds the slab.
  std::map<StageId, std::map<std::vector<std::size_t>, StageId>> slabs_;
};

}  // namespace

bool needs_slabs(Graph& graph, const Machine& machine, StageId id) {
  // Where sizes are dynamic it is only a guess that the table is large, and a loop is the surer for being rare.
  constexpr double kStaticGrowth = 2;
  constexpr double kDynamicGrowth = 16;
  const Stage& stage = graph.stages[id];
  if (stage.home || stage.host || stage.scatter || stage.recurrence || !stage.value) return false;
  const Term bytes = graph.bytes_of(id);
  return bytes->high > machine.table_budget() &&
         (bytes->low > machine.target.max_buffer_bytes ||
          graph.outgrows_arguments(stage.shape, constant_of(bytes) ? kStaticGrowth : kDynamicGrowth));
}

void cut_into_slabs(Graph& graph, const Machine& machine, std::vector<Group>& groups) {
  SlabCutter(graph, machine, groups).run();
}

}  // namespace lanecast::schedule
