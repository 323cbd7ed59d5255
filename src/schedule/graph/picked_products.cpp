#include "schedule/graph/picked_products.h"

#include <algorithm>

#include "schedule/graph/product.h"
#include "schedule/graph/sorted_rows.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

/// Tiles do this many multiply-adds, on matrix units and without, in the time that a nest takes to load one operand.
constexpr double kMatrixAdvantage = 128;
constexpr double kTileAdvantage = 8;

/// A reduction in which `axis` stands for the subscript, and so picks a matrix.
struct Picked {
  Term reduce = nullptr;
  Term axis = nullptr;
  Term subscript = nullptr;
};

/// Every row meets every matrix.
Term for_every_pick(Graph& graph, StageId id, const Picked& picked) {
  std::vector<Term> axes = picked.reduce->axes;
  std::swap(axes.back(), axes[axes.size() - 2]);
  return graph.terms.substitute(graph.keep_value(id, axes, picked.reduce), {{picked.axis, picked.subscript}});
}

Term in_sorted_blocks(Graph& graph, StageId id, const Picked& picked, SortedRows sorted) {
  sorted.rows[picked.axis] = sorted.choice;
  std::vector<Term> others = picked.reduce->axes;
  std::erase_if(others, [&](Term axis) { return sorted.rows.contains(axis); });
  const Term cells =
      graph.keep_value(id, joined(sorted.axes, others), graph.terms.substitute(picked.reduce, sorted.rows));
  sorted.places.insert(sorted.places.end(), others.begin(), others.end());
  return graph.terms.read(cells->ref, cells->type, sorted.places);
}

/// Costs are counted in loads of one matrix, of which a nest makes one for each row.
Term fastest_form(Graph& graph, const Machine& machine, StageId id, const Picked& picked, Term written, Term matrix) {
  const Term body = picked.reduce->operands[0];
  const bool has_units =
      is_op(body, Op::Mul) && suits_matrix_units(graph, machine.target, body->operands[0], body->operands[1]);
  const double line_bytes = typical_product(bounds_of(written)) * static_cast<double>(size_of(matrix->type));
  const double row_cost = 1 / (has_units ? kMatrixAdvantage : kTileAdvantage) + 8 / line_bytes;
  const double rows = typical_points(picked.subscript->axes);
  const double columns = typical_points(written->axes) / rows;
  const double dense = std::max(typical(picked.axis->extent), typical_points(picked.reduce->axes) / columns * row_cost);

  RowSorter sorter(graph, picked.subscript, picked.axis->extent);
  const double in_blocks = sorter.blocks() * std::max(sorter.block_rows() * row_cost, 1.0) +
                           sorter.seconds(machine) / machine.seconds_to_move(columns * line_bytes);
  const bool is_shared =
      !depends_on(graph.terms.replace(matrix, {{picked.subscript, picked.axis}}), picked.subscript->axes);
  if (is_shared && in_blocks < std::min(dense, rows)) {
    if (const std::optional<SortedRows> sorted = sorter.sort(id)) return in_sorted_blocks(graph, id, picked, *sorted);
  }
  return dense <= rows ? for_every_pick(graph, id, picked) : nullptr;
}

Term behind_subscript(Graph& graph, const Machine& machine, StageId id, Term reduce, Term read, std::size_t n) {
  Terms& terms = graph.terms;
  const Term subscript = read->operands[n];
  const Term extent = graph.stages[read->ref].shape[n];
  std::vector<Term> checks;
  const auto take_check = [&](Term term) {
    if (term->kind != Kind::Checked || term->operands[2] != subscript || depends_on(term->operands[1], reduce->bound))
      return term;
    checks.push_back(term);
    return term->operands[0];
  };
  TermMap done;
  const Term axis = terms.axis("pick", extent);
  const Term dense = terms.replace(terms.rewrite(reduce, take_check, done), {{subscript, axis}});
  // An empty sum reads nothing, and so must raise nothing.
  if (!checks.empty() && terms.product(bounds_of(reduce))->low < 1) return nullptr;
  if (dense->has_check || holds(dense, subscript) || !is_contraction(dense)) return nullptr;
  // Where `??` allows a pick out of range, the sum has other terms than any of these.
  if (checks.empty() && !is_constant(terms.in_range({&subscript, 1}, {&extent, 1}), 1)) return nullptr;
  Term value = fastest_form(graph, machine, id, {dense, axis, subscript}, reduce, read);
  for (Term check : value ? checks : std::vector<Term>())
    value = terms.checked(value, check->operands[1], subscript, check->ref);
  return value;
}

}  // namespace

Term with_picked_product(Graph& graph, const Machine& machine, StageId id, Term reduce) {
  if (!has_whole_extents(reduce) || std::ranges::any_of(bounds_of(reduce), [](Term n) { return n->high < 1; }))
    return nullptr;
  for (Term read : find_all(reduce->operands[0], Kind::Read)) {
    for (std::size_t n = 0; n < read->operands.size(); ++n) {
      // A row may sum over several picks, each of which is then a row of its own.
      const std::vector<Term> picks = followed_by(read->operands[n], reduce->bound);
      std::vector<Term> depth = reduce->bound;
      std::erase_if(depth, [&](Term axis) { return contains(picks, axis); });
      if (!read->operands[n]->reads_memory || !depends_on(read, depth) || (!picks.empty() && is_arg(reduce->reduction)))
        continue;
      const Term own = graph.terms.reduce(reduce->reduction, reduce->operands[0], depth);
      if (const Term value = behind_subscript(graph, machine, id, own, read, n))
        return picks.empty() ? value : graph.terms.reduce(reduce->reduction, value, picks);
    }
  }
  return nullptr;
}

}  // namespace lanecast::schedule
