#include "schedule/emit/product/cells.h"

#include <algorithm>
#include <bit>

namespace lanecast::schedule {

Combiner combiner_of(Reduction reduction) {
  return [reduction](const Partial& a, const Partial& b) { return merge(reduction, a, b); };
}

ir::Expr number(const Lowering& lowering, std::int64_t value) {
  return ir::integer(lowering.launch().pool(), {ScalarType::I32}, value);
}

ir::Expr count_of(Lowering& lowering, Term term) {
  const WideInt limit = Assumptions::kNarrowLimit;
  const ir::Facts facts = {std::clamp<WideInt>(term->low, 0, limit), std::clamp<WideInt>(term->high, 0, limit), 0};
  return lowering.code().let("count", lowering.value_as(ScalarType::I32, term), facts);
}

ir::Expr tile_start(Lowering& lowering, ir::Expr tile, int cells) {
  return lowering.code().let("tile", tile, ir::Facts{0, Assumptions::kNarrowLimit / cells, 0}) * cells;
}

Chunks::Chunks(Lowering& lowering, const AxisGroup& group, int lanes)
    : lowering_(&lowering), lanes_(lanes), group_(group.axes) {
  Terms& terms = lowering.terms();
  const Term count = terms.floor_div(group.size, lanes);
  run_ = lowering.graph().limits.chunk_axis(group.axes.empty() ? "run" : group.axes.back()->name, count, lanes);
  axes_ = terms.positions_at(terms.add(terms.mul(run_, lanes), terms.lane(lanes)), group.axes);
  const ir::Expr runs = count_of(lowering, count);
  size_ = runs * lanes;
  last_ = ir::max(runs - 1, 0);
}

TermMap Chunks::axes_at(int position) const {
  Terms& terms = lowering_->terms();
  return terms.positions_at(terms.add(terms.mul(run_, lanes_), position), group_);
}

void Chunks::place(ir::Expr position) const {
  const ir::Expr run = ir::min(position / lanes_, last_);
  // A name would hide the constant, which an address can hold.
  const bool has_offset =
      run->op == ir::Op::Add && ir::constant_value(run->operands[1]) && run->facts.within(0, run_->high);
  if (!has_offset) return lowering_->place(run_, run);
  lowering_->bind(run_, lowering_->code().let(run_->name, run->operands[0]) + run->operands[1]);
}

std::vector<ir::Expr> results_of(const Cells& cells) {
  std::vector<ir::Expr> results;
  for (const Partial& cell : cells) results.push_back(cell.position ? cell.position : cell.value);
  return results;
}

CellValues dealt_to(const std::vector<Term>& placeholders, const std::vector<ir::Expr>& values) {
  CellValues known;
  const std::ptrdiff_t each = std::ssize(values) / std::ssize(placeholders);
  for (auto first = values.begin(); first != values.end(); first += each)
    known.emplace_back(placeholders[known.size()], std::vector(first, first + each));
  return known;
}

Cells cells_of(const std::vector<ir::Expr>& values) {
  Cells cells;
  for (const ir::Expr value : values) cells.push_back({value});
  return cells;
}

int TileCells::piece_lanes() const {
  return static_cast<int>(std::min<std::int64_t>(layout_.lanes, alignment_of(columns_.size)));
}

void TileCells::for_each_piece(const Chunks& rows, const Chunks& columns, const CellValues& known,
                               const Visit& visit) const {
  std::size_t cell = 0;
  for (const ir::Expr own_row : layout_.rows) {
    const Lowering::Scope row_scope(lowering_);
    const ir::Expr row = corner_.row + own_row;
    rows.place(row);
    for (const ir::Expr own_column : layout_.columns) {
      for (int first = 0; first < layout_.lanes; first += columns.lanes()) {
        const Lowering::Scope scope(lowering_);
        const ir::Expr column = corner_.column + own_column + first;
        columns.place(column);
        for (const auto& [leaf, values] : known) {
          const ir::Expr value = values[cell];
          lowering_.bind(leaf, value->type.lanes == 1 ? value : ir::slice(value, first, columns.lanes()));
        }
        visit(ir::both(rows.is_inside(row), columns.is_inside(column)));
      }
      ++cell;
    }
  }
}

std::vector<ir::Expr> TileCells::evaluate(Term term, const CellValues& known) const {
  for (const auto& [leaf, values] : known) {
    if (leaf == term) return values;
  }
  // What does not follow the columns need not mind where they end.
  const bool follows = depends_on(term, columns_.axes);
  const int lanes = follows ? piece_lanes() : layout_.lanes;
  const Chunks rows(lowering_, rows_, 1);
  const Chunks columns(lowering_, follows ? columns_ : AxisGroup{{}, lowering_.terms().number(lanes)}, lanes);
  const Term placed = columns.at_run(rows.at_run(term));
  std::vector<ir::Expr> values;
  std::vector<ir::Expr> pieces;
  for_each_piece(rows, columns, known, [&](ir::Expr) {
    pieces.push_back(ir::broadcast(lowering_.value(placed), lanes));
    if (std::ssize(pieces) * lanes < layout_.lanes) return;
    values.push_back(ir::concat(std::exchange(pieces, {})));
  });
  return values;
}

void TileCells::store(const std::vector<Store>& stores, const CellValues& known) const {
  const Chunks rows(lowering_, rows_, 1);
  const Chunks columns(lowering_, columns_, piece_lanes());
  Terms& terms = lowering_.terms();
  const std::vector<Store> placed = substitute(terms, substitute(terms, stores, rows.axes()), columns.axes());
  for_each_piece(rows, columns, known, [&](ir::Expr is_inside) { lowering_.store(placed, is_inside); });
}

ir::Expr TileCells::columns_of(std::size_t run) const {
  const ir::Expr first = corner_.column + layout_.columns[run % layout_.columns.size()];
  return layout_.lanes == 1 ? first : ir::ramp(first, number(lowering_, 1), layout_.lanes);
}

std::vector<ir::Expr> TileCells::within_columns(std::vector<ir::Expr> values, ir::Expr other) const {
  const ir::Expr size = count_of(lowering_, columns_.size);
  for (std::size_t run = 0; run < values.size(); ++run) {
    values[run] = ir::select(columns_of(run) < size, values[run], other);
  }
  return values;
}

Partial merge_row(ir::Writer& code, const Combiner& combine, const CellLayout& layout, const Cells& cells,
                  std::size_t row) {
  const std::size_t runs = layout.columns.size();
  Partial merged = cells[row * runs];
  for (std::size_t run = 1; run < runs; ++run) merged = combine(merged, cells[row * runs + run]);
  for (int half = layout.lanes / 2; half > 0; half /= 2)
    merged = combine(lanes_of(merged, 0, half), lanes_of(merged, half, half));
  return named(code, merged);
}

Partial merge_team(LaunchWriter& launch, const Combiner& combine, const CellLayout& layout, Partial own) {
  ir::Writer& code = launch.code();
  const auto width = static_cast<int>(std::bit_ceil(static_cast<unsigned>(layout.team_bits) + 1));
  for (int bit = 1; bit < width; bit *= 2) {
    if ((layout.team_bits & bit) == 0) continue;
    const ir::Expr partner = (launch.thread() % width) ^ bit;
    Partial other = {code.shuffle(own.value, partner, width)};
    if (own.position) other.position = code.shuffle(own.position, partner, width);
    own = named(code, combine(own, other));
  }
  return own;
}

}  // namespace lanecast::schedule
