#include "schedule/graph/sorted_rows.h"

#include <algorithm>
#include <bit>

#include "schedule/terms/typical.h"

namespace lanecast::schedule {

RowSorter::RowSorter(Graph& graph, Term choice, Term matrices)
    : graph_(graph),
      choice_(choice),
      matrices_(matrices),
      block_rows_(std::bit_floor(static_cast<unsigned>(
          std::clamp(typical_points(choice->axes) / std::max(typical(matrices), 1.0), 16.0, 128.0)))) {}

double RowSorter::blocks() const { return typical_points(choice_->axes) / block_rows() + typical(matrices_); }

double RowSorter::seconds(const Machine& machine) const {
  return 6 * Machine::kLaunchSeconds + machine.seconds_to_move(8 * typical_points(choice_->axes) * typical(matrices_));
}

std::optional<SortedRows> RowSorter::sort(StageId before) {
  Terms& terms = graph_.terms;
  const Term rows = terms.points(choice_->axes);
  if (graph_.limits.index_type(terms.add(rows, terms.mul(matrices_, block_rows_))) != ScalarType::I32 ||
      !graph_.limits.assume_positive(terms.mul(rows, matrices_)))
    return std::nullopt;
  const auto narrow = [&](Term value) { return terms.cast(ScalarType::I32, value); };
  const auto wide = [&](Term value) { return terms.cast(ScalarType::I64, value); };
  const auto kept = [&](const std::vector<Term>& axes, Term value) {
    return wide(graph_.keep_value(before, axes, value));
  };
  const auto below = [&](Term value, Term end) {
    return terms.min(terms.max(value, terms.number(0)), terms.add(end, -1));
  };
  const Term matrix = terms.axis("matrix", matrices_);
  const Term row = terms.axis("row", rows);
  const Term choice = terms.substitute(choice_, terms.positions_at(row, choice_->axes));

  const Term rank =
      kept({matrix, row}, terms.scan(Reduction::Sum, narrow(terms.test(Op::Equal, {choice, matrix})), row));
  const Term own_blocks = terms.ceil_div(terms.substitute(rank, {{row, terms.add(rows, -1)}}), block_rows_);
  const Term end = kept({matrix}, terms.scan(Reduction::Sum, narrow(own_blocks), matrix));
  const Term place = terms.add(terms.mul(terms.sub(end, own_blocks), block_rows_), terms.add(rank, -1));
  const Term slot =
      kept({row}, narrow(terms.where(terms.in_range({&choice, 1}, {&matrices_, 1}),
                                     terms.substitute(place, {{matrix, below(choice, matrices_)}}), terms.number(-1))));

  const Term block = terms.axis("block", terms.add(terms.floor_div(rows, block_rows_), matrices_));
  const Term line = terms.axis("line", terms.number(block_rows_));
  const std::vector<Term> places = {terms.floor_div(slot, block_rows_), terms.mod(slot, line->extent)};
  Stage numbers = {
      graph_.stages[before].name, ScalarType::I32, {block->extent, line->extent}, {row}, narrow(terms.add(row, 1))};
  numbers.scatter = {places};
  numbers.statement = graph_.stages[before].statement;
  const Term number = wide(terms.read(graph_.add_stage(std::move(numbers), before), ScalarType::I32, {block, line}));
  const Term owner =
      kept({block}, terms.reduce(Reduction::Sum, narrow(terms.less(end, terms.add(block, 1))), {matrix}));

  const TermMap at_row = {{row, terms.flatten(choice_->axes, extents_of(choice_->axes))}};
  return SortedRows{{block, line},
                    terms.positions_at(below(terms.add(number, -1), rows), choice_->axes),
                    terms.less(terms.number(0), number),
                    below(owner, matrices_),
                    {terms.substitute(places[0], at_row), terms.substitute(places[1], at_row)}};
}

}  // namespace lanecast::schedule
