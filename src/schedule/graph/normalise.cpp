#include <algorithm>
#include <utility>

#include "schedule/graph/axis_splitter.h"
#include "schedule/graph/cost.h"
#include "schedule/graph/idle_taps.h"
#include "schedule/graph/inner_products.h"
#include "schedule/graph/masks.h"
#include "schedule/graph/picked_products.h"
#include "schedule/graph/product.h"
#include "schedule/graph/profile.h"
#include "schedule/graph/rewrites.h"
#include "schedule/graph/scatter_sums.h"
#include "schedule/graph/windows.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

/// A map of more instructions is not written out in a product.
constexpr double kMostOperandCost = 48;
/// Rows or columns that fill a tile.
constexpr double kFullSide = 64;

class Normaliser {
 public:
  Normaliser(Graph& graph, const Machine& machine)
      : graph_(graph), terms_(graph.terms), machine_(machine), readers_(count_readers(graph)), splitter_(graph) {}

  void normalise(StageId id) {
    if (const std::optional<StageId> split = splitter_.follow(id)) return take_over(id, *split);
    Stage& stage = graph_.stages[id];
    if (stage.recurrence || (stage.value && stage.value->has_loop)) return;
    auto first = static_cast<StageId>(graph_.stages.size());
    if (stage.scatter) {
      reduce_before_scattering(graph_, machine_, id);
      return normalise_from(first);
    }
    if (stage.value) stage.value = with_cells_as_statistics(id, with_only_wanted_cells(id, stage.value));
    if (!stage.is_reduction()) return;
    stage.value = join_steps(stage.value);
    if (!stage.is_reduction()) return;
    const Term open = with_factors_written_out(stage.value);
    if (open->kind != Kind::Reduce) return;
    if (split_for_product(id, open)) return;
    first = static_cast<StageId>(graph_.stages.size());
    // A repair is one loop, which a driver that limits them could not finish.
    const std::int64_t limit = machine_.target.quirks.loop_iteration_limit;
    const bool may_repair = limit == 0 || terms_.product(bounds_of(open))->high <= limit / 2;
    if (go_on(id, first, with_rows_apart(graph_, id, stage.value)) ||
        go_on(id, first, with_padded_rows(graph_, id, stage.value)) ||
        go_on(id, first, without_idle_taps(graph_, id, open)) ||
        go_on(id, first, with_inner_product(graph_, id, open)) ||
        (may_repair && go_on(id, first, with_two_operands(graph_, machine_.target, id, open))) ||
        (may_repair && go_on(id, first, with_half_parts(graph_, machine_.target, id, open))) ||
        go_on(id, first, without_offsets(graph_, machine_.target, id, open)))
      return;
    if (suits_product(graph_, machine_.target, open)) {
      if (!may_repair || !go_on(id, first, with_mask_on_operand(graph_, id, open))) stage.value = open;
    } else if (const Term product = with_picked_product(graph_, machine_, id, open)) {
      stage.value = product;
    } else {
      stage.value = in_rows(id, stage.value);
    }
  }

 private:
  void take_over(StageId view, StageId split) {
    readers_.resize(graph_.stages.size());
    readers_[split] = readers_[view];
    normalise(split);
  }

  /// Takes what a rewrite of the sum gave, if anything, and goes on with the sums that it made from `first` on.
  bool go_on(StageId id, StageId first, Term value) {
    if (!value) return false;
    graph_.stages[id].value = value;
    normalise_from(first);
    if (graph_.stages[id].is_reduction()) normalise(id);
    return true;
  }

  void normalise_from(StageId first) {
    for (StageId made = first, end = static_cast<StageId>(graph_.stages.size()); made < end; ++made) {
      if (graph_.stages[made].is_reduction() && has_whole_extents(graph_.stages[made].value)) normalise(made);
    }
  }

  /// Cuts an axis in two where that shows a product or a larger one, as `p // N` and `p % N` of merged axes do, or the
  /// heads that share their keys. The same tells apart the phases of a product's taps.
  bool split_for_product(StageId id, Term reduce) {
    if (!has_whole_extents(reduce) || std::ranges::any_of(bounds_of(reduce), [](Term n) { return n->high < 1; }) ||
        !splitter_.can_split(id))
      return false;
    const auto split = [&](Term axis, const std::vector<Term>& parts) {
      graph_.stages[id].value = reduce;
      take_over(id, splitter_.split(id, axis, parts));
      return true;
    };
    const bool is_product = suits_product(graph_, machine_.target, reduce);
    const double side = is_product ? shorter_side(reduce) : 0;
    for (Term axis : graph_.stages[id].axes) {
      for (Term test : is_product ? phase_tests(reduce) : std::vector<Term>()) {
        const Term phases = test->operands[0]->operands[1];
        if (!depends_on(test, axis) || typical(axis->extent) <= typical(phases)) continue;
        if (const std::vector<Term> parts = splitter_.parts_of(axis, phases); !parts.empty()) return split(axis, parts);
      }
      for (Term divisor : side >= kFullSide ? std::vector<Term>() : divisors_of(reduce, axis)) {
        const std::vector<Term> parts = splitter_.parts_of(axis, divisor);
        if (parts.empty()) continue;
        const Term apart = terms_.substitute(reduce, {{axis, terms_.flatten(parts, extents_of(parts))}});
        if (is_subset(parts, apart->axes)) {
          if (suits_product(graph_, machine_.target, apart) && shorter_side(apart) > side) return split(axis, parts);
          continue;
        }
        // Only one part matters, and each of its values would otherwise be reduced many times over.
        std::vector<Term> axes = graph_.stages[id].axes;
        axes.insert(axes.erase(std::ranges::find(axes, axis)), parts.begin(), parts.end());
        graph_.stages[id].value =
            terms_.substitute(graph_.name_value(id, followed_by(apart, axes), apart), terms_.positions_at(axis, parts));
        return true;
      }
    }
    return false;
  }

  /// Where only a part of a product is read, as the last rows or those that data pick, that part is the product.
  /// Two halves that meet, as in a gated layer, are twins.
  Term with_only_wanted_cells(StageId id, Term value) {
    const auto first = static_cast<StageId>(graph_.stages.size());
    const auto is_own_step = [&](Term read, int depth) {
      const Stage& stage = graph_.stages[read->ref];
      return depth == 0 && !stage.home && !stage.is_kept && stage.step_loop == graph_.stages[id].step_loop &&
             read->ref < std::ssize(readers_) && readers_[read->ref] == 1 &&
             (stage.is_map() || is_contraction(stage.value));
    };
    const std::vector<Term> reads = find_all(value, Kind::Read);
    TermMap parts;
    for (Term read : reads) {
      const auto uses = static_cast<double>(std::ranges::count(reads, read->ref, &TermNode::ref));
      if (!is_subset(read->axes, graph_.stages[id].axes) ||
          std::max(uses, 2.0) * typical_points(read->axes) > typical_product(graph_.stages[read->ref].shape))
        continue;
      const Term part = graph_.expand_all(read, is_own_step);
      const std::vector<Term> products = outermost_reductions(part);
      if (products.size() != 1 || part->has_check || !is_contraction(products[0])) continue;
      const std::vector<Term> axes = followed_by(products[0], graph_.stages[id].axes);
      parts[read] = terms_.replace(part, {{products[0], graph_.name_value(id, axes, products[0])}});
    }
    normalise_from(first);
    return parts.empty() ? value : terms_.replace(value, std::move(parts));
  }

  /// One cell of each row of a table that others reduce, such as a label's logit, is one more of its rows' statistics.
  /// So it needs neither the stored table nor a sum of its own, which would differ in its last bits.
  Term with_cells_as_statistics(StageId id, Term value) {
    TermMap statistics;
    for (Term read : find_all(value, Kind::Read)) {
      const Stage& table = graph_.stages[read->ref];
      if (!table.value || table.home || read->ref >= std::ssize(readers_) || readers_[read->ref] < 2) continue;
      for (std::size_t n = read->operands.size(); n-- > 0 && !statistics.contains(read);) {
        std::vector<Term> rows = read->operands;
        rows.erase(rows.begin() + static_cast<std::ptrdiff_t>(n));
        std::vector<Term> shape = table.shape;
        shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(n));
        const Term picked = read->operands[n];
        if (typical(table.shape[n]) < 64 || picked->axes.empty() || !is_subset(picked->axes, rows) ||
            picked->has_check || !is_one_to_one(rows, shape, read->axes) || read->type != ScalarType::F32 ||
            !reads_product(graph_, read))
          continue;
        std::vector<Term> subscripts = read->operands;
        const Term key = subscripts[n] = terms_.axis(table.axes[n]->name, table.shape[n]);
        const Term cell = terms_.where(terms_.test(Op::Equal, {key, picked}),
                                       terms_.read(read->ref, read->type, subscripts), terms_.real(read->type, 0));
        statistics[read] = graph_.name_value(id, read->axes, terms_.reduce(Reduction::Sum, cell, {key}));
      }
    }
    return statistics.empty() ? value : terms_.replace(value, std::move(statistics));
  }

  /// sum[a](sum[b](x)) is sum[a, b](x), unless the inner one has another use or is a product.
  Term join_steps(Term outer) {
    const Term read = outer->operands[0];
    if (read->kind != Kind::Read || is_arg(outer->reduction) || !has_whole_extents(outer)) return outer;
    const std::vector<Term> axes = joined(outer->axes, outer->bound);
    const auto is_own_step = [&](Term step, int depth) {
      const Stage& stage = graph_.stages[step->ref];
      const bool is_step = stage.is_reduction() || stage.value->kind == Kind::Read;
      return depth == 0 && is_step && !stage.home && step->ref < std::ssize(readers_) && readers_[step->ref] == 1 &&
             is_one_to_one(step->operands, stage.shape, axes) && is_subset(outer->bound, step->operands);
    };
    const Term inner = graph_.expand_all(read, is_own_step);
    if (inner->kind != Kind::Reduce || inner->reduction != outer->reduction || !has_whole_extents(inner)) return outer;
    const Term whole = terms_.reduce(outer->reduction, inner->operands[0], joined(outer->bound, inner->bound));
    return is_contraction(inner) && !is_contraction(whole) ? outer : whole;
  }

  /// Writes out the maps that are larger than what they read: the differences of all pairs, or weights that are
  /// scaled as they are widened.
  Term with_factors_written_out(Term reduce) {
    const auto is_cheap_map = [&](Term read, int) {
      const Stage& stage = graph_.stages[read->ref];
      return stage.is_map() && !stage.home && depends_on(read, reduce->bound) && !stage.value->has_reduction;
    };
    TermMap expansions;
    for (Term read : find_all(reduce->operands[0], Kind::Read)) {
      if (!is_cheap_map(read, 0)) continue;
      for (const Term value : {graph_.expand(read), graph_.expand_all(read, is_cheap_map)}) {
        const bool is_dynamic_pair = std::ranges::all_of(find_all(value, Kind::Read), [&](Term source) {
          return source->axes.size() < read->axes.size() && !are_constant(extents_of(read->axes));
        });
        if (cost_of(value) > kMostOperandCost ||
            (!is_dynamic_pair && bytes_read(graph_, value) > 0.75 * bytes_read(graph_, read)))
          continue;
        expansions[read] = value;
      }
    }
    return terms_.replace(reduce, std::move(expansions));
  }

  static std::vector<Term> divisors_of(Term reduce, Term axis) {
    std::vector<Term> divisors;
    for (Term term : find_all(reduce, Kind::Apply)) {
      if (has_positive_divisor(term) && term->operands[0] == axis && term->operands[1]->sizes_only &&
          !contains(divisors, term->operands[1]))
        divisors.push_back(term->operands[1]);
    }
    return divisors;
  }

  /// A reduction over all of a table, such as a loss over all pairs, first reduces each of the table's rows. Those
  /// can be streamed, or made in slabs.
  Term in_rows(StageId id, Term reduce) {
    if (is_arg(reduce->reduction) || !has_whole_extents(reduce)) return reduce;
    std::vector<Term> outer;
    std::vector<Term> inner = reduce->bound;
    while (inner.size() > 1 && graph_.outgrows_arguments(extents_of(inner), 4)) {
      outer.push_back(inner.front());
      inner.erase(inner.begin());
    }
    if (outer.empty()) return reduce;
    const Term row = terms_.reduce(reduce->reduction, reduce->operands[0], inner);
    return terms_.reduce(reduce->reduction, graph_.name_value(id, row->axes, row), outer);
  }

  Graph& graph_;
  Terms& terms_;
  const Machine& machine_;
  std::vector<int> readers_;
  AxisSplitter splitter_;
};

}  // namespace

void normalise_reductions(Graph& graph, const Machine& machine) {
  Normaliser normaliser(graph, machine);
  for (const StageId id : graph.order) normaliser.normalise(id);
}

}  // namespace lanecast::schedule
