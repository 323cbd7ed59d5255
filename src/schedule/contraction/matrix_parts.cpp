#include "schedule/contraction/matrix_parts.h"

#include <algorithm>
#include <utility>

#include "schedule/contraction/cost.h"

namespace lanecast::schedule::contraction {
namespace {

using ir::MatrixOp;
using ir::MatrixUse;

constexpr int kInterleavedPairs = kInterleavedColumns / kColumnBlock;

/// A line is padded by one piece, to spread the lines over the banks. Views swizzle them instead.
int line_pitch(const Unit& unit, int places) {
  return places + (unit.in_background ? 0 : elements_in(kCopyBytes, unit.shape.operand));
}

/// The column that a line of an interleaved tile holds: it swaps the number of the pair with that of the thread.
ir::Expr interleaved_column(ir::Expr line) {
  const ir::Expr thread = line / kCellPair % kRowTeam;
  const ir::Expr pair = line / kColumnBlock % kInterleavedPairs;
  return line / kInterleavedColumns * kInterleavedColumns + thread * kColumnBlock + pair * kCellPair + line % kCellPair;
}

int pairs_in_run(RunOrder order) {
  return order == RunOrder::Interleaved ? kInterleavedPairs : order == RunOrder::Traded ? 2 : 1;
}

/// Of its pairs in two blocks of columns, an even thread keeps the first and an odd one the second.
ir::Expr traded(LaunchWriter& launch, ir::Expr pairs) {
  const ir::Expr is_odd = ir::equal(launch.thread() % 2, 1);
  const ir::Expr first = ir::slice(pairs, 0, kCellPair);
  const ir::Expr second = ir::slice(pairs, kCellPair, kCellPair);
  const ir::Expr got = launch.code().shuffle(ir::select(is_odd, first, second), 1 - launch.thread() % 2, 2);
  return launch.code().let("run", ir::concat({ir::select(is_odd, got, first), ir::select(is_odd, second, got)}));
}

}  // namespace

std::optional<Unit> find_unit(Planner& planner, const std::vector<Term>& operands) {
  const Target& target = planner.target();
  const int team = target.subgroup_size;
  const auto suits = [&](const MatrixShape& shape) {
    const auto is_held = [&](Term operand) { return is_exact_in(operand, shape.operand); };
    const auto is_tile_step = [](int size) { return size == 8 || size == 16; };
    return team >= kRowTeam && is_tile_step(shape.m) && is_tile_step(shape.n) && shape.m * kRowTeam % team == 0 &&
           (is_tile_step(shape.k) || shape.k == 32) && shape.k % elements_in(kCopyBytes, shape.operand) == 0 &&
           shape.accumulator == cell_type(shape.operand) && std::all_of(operands.begin(), operands.end(), is_held);
  };
  std::optional<Unit> unit;
  for (const MatrixShape& shape : target.matrix_shapes) {
    if (suits(shape) && (!unit || shape.m * shape.n > unit->shape.m * unit->shape.n)) unit = Unit{shape, team};
  }
  if (unit && target.background_products && planner.choose("background", 1, {0, 1}) != 0) {
    unit->shape.m = kBackgroundRows;
    unit->team = kBackgroundTeam;
    unit->in_background = true;
  }
  return unit;
}

std::int64_t tile_budget(const Target& target, const Unit& unit, int threads) {
  // Views need room to be aligned.
  const int alignment = unit.in_background ? kLineBytes * kSwizzledLines : 0;
  return shared_budget(target) - alignment -
         exchange_bytes(target, threads, unit.shape.m, std::max(unit.shape.n, unit.shape.k));
}

int MatrixWriter::declare(std::string name, MatrixUse use, int rows, int columns, ir::MatrixForm form) {
  const ScalarType element = use == MatrixUse::Accumulator ? unit_.shape.accumulator : unit_.shape.operand;
  std::vector<ir::Matrix>& matrices = lowering_.launch().kernel().matrices;
  matrices.push_back({std::move(name), use, element, rows, columns, unit_.team, form});
  return static_cast<int>(matrices.size()) - 1;
}

void MatrixWriter::start(std::vector<int> matrices) const {
  if (unit_.in_background) add({MatrixOp::StartProducts, std::move(matrices)});
}

void MatrixWriter::commit() const {
  if (unit_.in_background) add({MatrixOp::CommitProducts});
}

void MatrixWriter::await(std::vector<int> matrices, int running) const {
  if (unit_.in_background) add({MatrixOp::AwaitProducts, std::move(matrices), {}, {number(lowering_, running)}});
}

std::int64_t operand_bytes(const Unit& unit, int cells, int depth) {
  const std::int64_t elements = std::max(cells * line_pitch(unit, depth), depth * line_pitch(unit, cells));
  return elements * static_cast<std::int64_t>(size_of(unit.shape.operand));
}

OperandTile::OperandTile(MatrixWriter& writer, MatrixUse use, const CopySource& source, OperandShape shape, int width)
    : writer_(writer),
      use_(use),
      shape_(shape),
      width_(width),
      along_depth_(source.along_depth),
      element_(writer.unit().shape.operand),
      lanes_(elements_in(kCopyBytes, element_)),
      lines_(along_depth_ ? shape.cells : shape.depth),
      places_(along_depth_ ? shape.depth : shape.cells),
      side_(writer.lowering(), source.side, along_depth_ ? 1 : lanes_),
      depth_(writer.lowering(), source.depth, along_depth_ ? lanes_ : 1),
      load_(depth_.at_run(side_.at_run(source.load))),
      tile_(writer.lowering().launch().shared(use == MatrixUse::Left ? "left_tile" : "right_tile", element_,
                                              std::int64_t{shape.slots} * slot_elements())) {
  Terms& terms = writer.lowering().terms();
  load_ = terms.substitute(load_, {{terms.lane(lanes_), terms.number(0)}});
  matrix(0);
}

int OperandTile::slot_elements() const { return lines_ * line_pitch(writer_.unit(), places_); }

OperandTile::Piece OperandTile::piece_of(int pass) const {
  const LaunchWriter& launch = writer_.lowering().launch();
  const int across = places_ / lanes_;
  const int before = pass * launch.threads();
  // Where each pass takes whole groups of lines, a thread's pieces lie a constant apart.
  const bool is_regular = launch.threads() % (across * kSwizzledLines) == 0;
  const ir::Expr piece = launch.thread() + (is_regular ? 0 : before);
  const int more_lines = is_regular ? before / across : 0;
  const ir::Expr line = piece / across;
  const ir::Expr place = piece % across * lanes_;
  const ir::Expr exists = line + more_lines < lines_;
  if (!writer_.unit().in_background) {
    const int pitch = line_pitch(writer_.unit(), places_);
    return {line + more_lines, place, line * pitch + place + more_lines * pitch, exists};
  }
  const int panel = elements_in(kLineBytes, element_);
  const ir::Expr offset = place / panel * (lines_ * panel) + ir::swizzled(line, place % panel, element_);
  return {line + more_lines, place, offset + more_lines * panel, exists};
}

Deposit OperandTile::fetch(ir::Expr first_cell, ir::Expr first_depth, ir::Expr slot, ir::Expr is_wanted) const {
  Lowering& lowering = writer_.lowering();
  ir::Writer& code = lowering.code();
  const bool in_background = lowering.launch().planner().target().background_copies;
  std::vector<std::pair<ir::Access, ir::Expr>> held;
  for (int pass = 0; pass * lowering.launch().threads() * lanes_ < lines_ * places_; ++pass) {
    const Lowering::Scope scope(lowering);
    const Piece piece = piece_of(pass);
    const ir::Expr line = shape_.interleaved ? interleaved_column(piece.line) : piece.line;
    const ir::Expr cell = first_cell + (along_depth_ ? line : piece.place);
    const ir::Expr depth = first_depth + (along_depth_ ? piece.place : line);
    side_.place(cell);
    depth_.place(depth);
    const ir::Access from = lowering.source(load_);
    ir::Expr is_read = ir::both(from.predicate, depth_.is_inside(depth));
    if (is_wanted) is_read = ir::both(is_read, is_wanted);
    const ir::Expr to = slot * slot_elements() + piece.offset;
    if (in_background) {
      const ir::Expr condition = ir::both(is_read, side_.is_inside(cell));
      code.when(piece.exists, [&] {
        writer_.add({MatrixOp::Copy, {matrices_[0]}, {tile_, from.buffer}, {to, from.index, condition}});
      });
    } else {
      held.emplace_back(ir::Access{tile_, to, piece.exists},
                        code.let("fetched", ir::load({from.buffer, from.index, is_read}, lanes_)));
    }
  }
  if (in_background) return {};
  return [&code, held = std::move(held)] {
    for (const auto& [to, value] : held) code.store(to, value);
  };
}

int OperandTile::matrix(std::size_t place) {
  const Unit& unit = writer_.unit();
  const bool is_left = use_ == MatrixUse::Left;
  ir::MatrixForm form = along_depth_ == is_left ? ir::MatrixForm::RowMajorView : ir::MatrixForm::ColumnMajorView;
  if (!unit.in_background) form = ir::MatrixForm::Held;
  while (matrices_.size() <= place) {
    matrices_.push_back(is_left ? writer_.declare("left", use_, width_, unit.shape.k, form)
                                : writer_.declare("right", use_, unit.shape.k, width_, form));
  }
  return matrices_[place];
}

int OperandTile::take(std::size_t place, ir::Expr slot, ir::Expr cell, int depth) {
  const Lowering& lowering = writer_.lowering();
  const ir::Expr line = along_depth_ ? cell : number(lowering, depth);
  const ir::Expr first = along_depth_ ? number(lowering, depth) : cell;
  const ir::Expr start = slot * slot_elements();
  const int taken = matrix(place);
  if (writer_.unit().in_background) {
    const int panel = elements_in(kLineBytes, element_);
    const ir::Expr offset = start + first / panel * (lines_ * panel) + line * panel + first % panel;
    writer_.add({MatrixOp::View, {taken}, {tile_}, {offset, number(lowering, lines_ * panel)}});
  } else {
    const int pitch = line_pitch(writer_.unit(), places_);
    const bool column_major = along_depth_ == (use_ == MatrixUse::Right);
    writer_.add(
        {MatrixOp::Load, {taken}, {tile_}, {start + line * pitch + first, number(lowering, pitch)}, {}, column_major});
  }
  return taken;
}

MatrixGrid::MatrixGrid(MatrixWriter& writer, const std::string& name, MatrixUse use, int rows, int columns, int width)
    : writer_(writer), across_(static_cast<std::size_t>(columns / width)), width_(width) {
  const int height = writer.unit().shape.m;
  while (matrices_.size() < across_ * (rows / height)) matrices_.push_back(writer.declare(name, use, height, width));
}

CellLayout MatrixGrid::layout(const Corner& corner, RunOrder order) const {
  Lowering& lowering = writer_.lowering();
  const ir::Matrix& matrix = writer_.matrix(matrices_[0]);
  const ir::Cell<ir::Expr> first = ir::cell_of(matrix, lowering.launch().thread() % matrix.team, 0);
  const int pairs = pairs_in_run(order);
  const ir::Expr row = lowering.code().let("row", corner.row + first.row);
  ir::Expr place = lowering.launch().thread() % kRowTeam;
  if (order == RunOrder::Traded) place = place % 2 * 2 + place / 2;
  const ir::Expr column = lowering.code().let("column", corner.column + place * (pairs * kCellPair));
  CellLayout layout = {.lanes = pairs * kCellPair, .team_bits = kRowTeam - 1};
  for (int n = 0; n < static_cast<int>(down()) * thread_rows(); ++n) {
    layout.rows.push_back(
        row + (n / thread_rows() * matrix.rows + ir::cell_of(matrix, 0, n % thread_rows() * kCellPair).row));
  }
  for (int n = 0; n < static_cast<int>(across_) * width_; n += pairs * kColumnBlock)
    layout.columns.push_back(column + n);
  return layout;
}

void MatrixGrid::clear() const {
  const ir::Matrix& matrix = writer_.matrix(matrices_[0]);
  const ir::Expr zero = ir::constant_bits(writer_.lowering().code().pool(), {cell_type(matrix.element)}, 0);
  const bool fills = matrix.use == MatrixUse::Accumulator;
  const std::vector<ir::Expr> zeros(fills ? 1 : ir::cells_per_thread(matrix), zero);
  for (const int place : matrices_) writer_.add({fills ? MatrixOp::Fill : MatrixOp::Pack, {place}, {}, zeros});
}

std::size_t MatrixGrid::pair_of(std::size_t matrix, int cell) const {
  const auto rows = static_cast<std::size_t>(thread_rows());
  const auto blocks = static_cast<std::size_t>(width_ / kColumnBlock);
  const auto pair = static_cast<std::size_t>(cell / kCellPair);
  const std::size_t row = matrix / across_ * rows + pair % rows;
  return (row * across_ + matrix % across_) * blocks + pair / rows;
}

std::vector<ir::Expr> MatrixGrid::unpack(RunOrder order) const {
  ir::Pool& pool = writer_.lowering().code().pool();
  const ir::Matrix& matrix = writer_.matrix(matrices_[0]);
  const int count = ir::cells_per_thread(matrix);
  std::vector<ir::Expr> cells(matrices_.size() * count);
  for (std::size_t n = 0; n < matrices_.size(); ++n) {
    ir::MatrixStmt stmt = {MatrixOp::Unpack, {matrices_[n]}};
    for (int cell = 0; cell < count; ++cell) {
      stmt.results.push_back(pool.variable("cell", {matrix.element}));
      cells[pair_of(n, cell) * kCellPair + cell % kCellPair] = ir::use(pool, stmt.results.back());
    }
    writer_.add(std::move(stmt));
  }
  const int lanes = pairs_in_run(order) * kCellPair;
  std::vector<ir::Expr> runs;
  for (auto first = cells.begin(); first != cells.end(); first += lanes) {
    const ir::Expr run = ir::concat({first, first + lanes});
    runs.push_back(order == RunOrder::Traded ? traded(writer_.lowering().launch(), run) : run);
  }
  return runs;
}

void MatrixGrid::pack(const std::vector<ir::Expr>& runs) const {
  for (std::size_t n = 0; n < matrices_.size(); ++n) {
    ir::MatrixStmt stmt = {MatrixOp::Pack, {matrices_[n]}};
    for (int cell = 0; cell < ir::cells_per_thread(writer_.matrix(matrices_[n])); ++cell) {
      stmt.operands.push_back(ir::lane(runs[pair_of(n, cell)], cell % kCellPair));
    }
    writer_.add(std::move(stmt));
  }
}

void multiply_grid(const MatrixWriter& writer, const MatrixGrid& sums, const std::function<int(std::size_t)>& left,
                   const std::function<int(std::size_t)>& right, bool replaces) {
  std::vector<int> lefts;
  for (std::size_t row = 0; row < sums.down(); ++row) lefts.push_back(left(row));
  for (std::size_t column = 0; column < sums.across(); ++column) {
    const int taken = right(column);
    for (std::size_t row = 0; row < sums.down(); ++row) {
      writer.add({replaces ? MatrixOp::Multiply : MatrixOp::MultiplyAdd, {sums.at(row, column), lefts[row], taken}});
    }
  }
}

}  // namespace lanecast::schedule::contraction
