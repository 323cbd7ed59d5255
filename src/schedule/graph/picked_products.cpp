#include "schedule/graph/picked_products.h"

#include <algorithm>
#include <bit>

#include "schedule/graph/product.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

/// Tiles do this many multiply-adds, on matrix units and without, in the time that a nest takes to load one operand.
constexpr double kMatrixAdvantage = 128;
constexpr double kTileAdvantage = 8;
constexpr double kLeastBlock = 16;
constexpr double kMostBlock = 128;
constexpr double kSortingLaunches = 6;

/// A reduction in which `axis` stands for the subscript, and so picks a matrix.
struct Picked {
  Term reduce = nullptr;
  Term axis = nullptr;
  Term subscript = nullptr;
};

Term kept(Graph& graph, StageId id, const std::vector<Term>& axes, Term value) {
  const Term read = graph.name_value(id, axes, value);
  graph.stages[read->ref].is_kept = true;
  return read;
}

/// Every row meets every matrix.
Term for_every_pick(Graph& graph, StageId id, const Picked& picked) {
  std::vector<Term> axes = picked.reduce->axes;
  std::swap(axes.back(), axes[axes.size() - 2]);
  return graph.terms.substitute(kept(graph, id, axes, picked.reduce), {{picked.axis, picked.subscript}});
}

/// A counting sort puts the rows into blocks that each meet one matrix. Rows that fill a block up repeat the first.
Term in_sorted_blocks(Graph& graph, StageId id, const Picked& picked, std::int64_t block_rows) {
  Terms& terms = graph.terms;
  const auto count_of = [&](Term condition) { return terms.cast(ScalarType::I32, condition); };
  const auto wide = [&](Term value) { return terms.cast(ScalarType::I64, value); };
  const auto below = [&](Term value, Term end) {
    return terms.min(terms.max(wide(value), terms.number(0)), terms.add(end, -1));
  };
  const std::vector<Term> rows = picked.subscript->axes;
  const Term matrix = picked.axis;
  const Term row = terms.axis("row", terms.points(rows));
  const Term choice = below(terms.substitute(picked.subscript, terms.positions_at(row, rows)), matrix->extent);

  const Term rank = kept(graph, id, {matrix, row},
                         terms.scan(Reduction::Sum, count_of(terms.test(Op::Equal, {choice, matrix})), row));
  const Term own_blocks = terms.ceil_div(wide(terms.substitute(rank, {{row, terms.add(row->extent, -1)}})), block_rows);
  const Term end = wide(kept(graph, id, {matrix}, terms.scan(Reduction::Sum, count_of(own_blocks), matrix)));
  const Term place = terms.add(terms.mul(terms.sub(end, own_blocks), block_rows), terms.add(wide(rank), -1));
  const Term slot = wide(kept(graph, id, {row}, count_of(terms.substitute(place, {{matrix, choice}}))));

  const Term block = terms.axis("block", terms.add(terms.floor_div(row->extent, block_rows), matrix->extent));
  const Term line = terms.axis("line", terms.number(block_rows));
  const std::vector<Term> slot_at = {terms.floor_div(slot, block_rows), terms.mod(slot, line->extent)};
  Stage sources = {graph.stages[id].name, ScalarType::I32, {block->extent, line->extent}, {row}, count_of(row)};
  sources.scatter = {slot_at};
  sources.statement = graph.stages[id].statement;
  const Term source = terms.read(graph.add_stage(std::move(sources), id), ScalarType::I32, {block, line});
  const Term has_ended = count_of(terms.less(end, terms.add(block, 1)));
  const Term owner = kept(graph, id, {block}, terms.reduce(Reduction::Sum, has_ended, {matrix}));

  TermMap in_block = terms.positions_at(below(source, row->extent), rows);
  in_block[matrix] = below(owner, matrix->extent);
  std::vector<Term> axes = joined({block, line}, picked.reduce->axes);
  std::erase_if(axes, [&](Term axis) { return in_block.contains(axis); });
  const Term cells = kept(graph, id, axes, terms.substitute(picked.reduce, in_block));
  std::vector<Term> at = slot_at;
  at.insert(at.end(), axes.begin() + 2, axes.end());
  return terms.substitute(terms.read(cells->ref, cells->type, at), {{row, terms.flatten(rows, extents_of(rows))}});
}

/// Costs are counted in loads of one matrix, of which a nest makes one for each row.
Term fastest_form(Graph& graph, const Machine& machine, StageId id, const Picked& picked, Term written, Term matrix) {
  const Term body = picked.reduce->operands[0];
  const bool has_units =
      is_op(body, Op::Mul) && suits_matrix_units(graph, machine.target, body->operands[0], body->operands[1]);
  const double advantage = has_units ? kMatrixAdvantage : kTileAdvantage;
  const double matrices = typical(picked.axis->extent);
  const double rows = typical_points(picked.subscript->axes);
  const double elements = typical_points(written->axes) * typical_product(bounds_of(written)) / rows;
  const double dense_rows = typical_points(picked.reduce->axes) / matrices * rows / typical_points(written->axes);
  const double dense = matrices * std::max(dense_rows / advantage, 1.0);

  const auto block = std::bit_floor(static_cast<unsigned>(std::clamp(rows / matrices, kLeastBlock, kMostBlock)));
  const double sorting = kSortingLaunches * Machine::kLaunchSeconds + machine.seconds_to_move(8 * rows * matrices);
  const double sorted = (rows / block + matrices) * std::max(block / advantage, 1.0) +
                        sorting / machine.seconds_to_move(elements * static_cast<double>(size_of(matrix->type)));

  const Term count = graph.terms.points(picked.subscript->axes);
  const Term most_slots = graph.terms.add(count, graph.terms.mul(picked.axis->extent, block));
  const bool may_sort =
      !depends_on(graph.terms.replace(matrix, {{picked.subscript, picked.axis}}), picked.subscript->axes);
  if (may_sort && sorted < std::min(dense, rows) && graph.limits.index_type(most_slots) == ScalarType::I32 &&
      graph.limits.assume_positive(graph.terms.mul(count, picked.axis->extent)))
    return in_sorted_blocks(graph, id, picked, block);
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
    for (std::size_t n = 0; depends_on(read, reduce->bound) && n < read->operands.size(); ++n) {
      if (!read->operands[n]->reads_memory || depends_on(read->operands[n], reduce->bound)) continue;
      if (const Term value = behind_subscript(graph, machine, id, reduce, read, n)) return value;
    }
  }
  return nullptr;
}

}  // namespace lanecast::schedule
