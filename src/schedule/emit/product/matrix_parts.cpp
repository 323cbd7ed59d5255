#include "schedule/emit/product/matrix_parts.h"

#include <utility>

namespace lanecast::schedule {
namespace {

using ir::MatrixOp;
using ir::MatrixUse;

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

constexpr int kSpreadRows = kSpreadColumns / kRowTeam;

/// Swaps the three bits that number a thread's cells with those that number its row.
void spread(LaunchWriter& launch, std::span<ir::Expr> cells) {
  for (int bit = 1; bit < kSpreadRows; bit *= 2) {
    const ir::Expr is_high = ir::not_equal(launch.thread() & (bit * kRowTeam), 0);
    const ir::Expr partner = (launch.thread() % kSpreadColumns) ^ (bit * kRowTeam);
    for (int low = 0; low < kSpreadRows; ++low) {
      if ((low & bit) != 0) continue;
      const ir::Expr got =
          launch.code().shuffle(ir::select(is_high, cells[low], cells[low + bit]), partner, kSpreadColumns);
      cells[low] = launch.code().let("cell", ir::select(is_high, got, cells[low]));
      cells[low + bit] = launch.code().let("cell", ir::select(is_high, cells[low + bit], got));
    }
  }
}

/// For cells that come in pairs, row by row.
CellLayout spread_layout(Lowering& lowering, const CellLayout& pairs, ir::Expr first_column) {
  const ir::Expr place = lowering.launch().thread() % kSpreadColumns;
  const ir::Expr row = place / kRowTeam;
  const ir::Expr column = lowering.code().let(
      "column", first_column + place % kRowTeam * kCellPair + row % kCellPair + row / kCellPair * kColumnBlock);
  CellLayout layout;
  for (const ir::Expr own : pairs.rows) {
    const ir::Expr first = lowering.code().let("row", own - row, ir::Facts{0, own->facts.high, 0});
    for (int n = 0; n < kSpreadRows; ++n) layout.rows.push_back(first + n);
  }
  for (int n = 0; n < std::ssize(pairs.columns) * kColumnBlock; n += kSpreadColumns)
    layout.columns.push_back(column + n);
  return layout;
}

}  // namespace

int MatrixWriter::declare(std::string name, MatrixUse use, int rows, int columns, ir::MatrixForm form) {
  const ScalarType element = use == MatrixUse::Accumulator ? unit_.shape.accumulator : unit_.shape.operand;
  std::vector<ir::Matrix>& matrices = lowering_.launch().kernel().matrices;
  matrices.push_back({std::move(name), use, element, rows, columns, unit_.team, form});
  return static_cast<int>(matrices.size()) - 1;
}

ir::Expr MatrixWriter::unrounded(ir::Expr value) const {
  const auto is_cast_from = [](ir::Expr cast, ScalarType type) {
    return cast->op == ir::Op::Cast && cast->operands[0]->type.scalar == type;
  };
  const bool is_rounded = is_cast_from(value, unit_.shape.operand) && is_cast_from(value->operands[0], ScalarType::F32);
  return is_rounded ? value->operands[0]->operands[0] : value;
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

OperandTile::OperandTile(MatrixWriter& writer, MatrixUse use, const OperandSource& source, TileFormat format, int width)
    : writer_(writer),
      use_(use),
      width_(width),
      along_depth_(source.along_depth),
      loader_(writer.lowering(), use == MatrixUse::Left ? "left_tile" : "right_tile", source,
              format.for_unit(writer.unit(), matrix(0))) {}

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

int OperandTile::take(std::size_t place, ir::Expr slot, ir::Expr cell, ir::Expr depth) {
  const Lowering& lowering = writer_.lowering();
  const ir::Expr line = along_depth_ ? cell : depth;
  const ir::Expr first = along_depth_ ? depth : cell;
  const ir::Expr start = loader_.start_of(slot);
  const int taken = matrix(place);
  if (writer_.unit().in_background) {
    const int panel = elements_in(kLineBytes, writer_.unit().shape.operand);
    const ir::Expr offset = start + first / panel * (loader_.lines() * panel) + line * panel + first % panel;
    writer_.add({MatrixOp::View, {taken}, {loader_.tile()}, {offset, number(lowering, loader_.lines() * panel)}});
  } else {
    const int pitch = loader_.pitch();
    const bool column_major = along_depth_ == (use_ == MatrixUse::Right);
    writer_.add({MatrixOp::Load,
                 {taken},
                 {loader_.tile()},
                 {start + line * pitch + first, number(lowering, pitch)},
                 {},
                 column_major});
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
  return order == RunOrder::Spread ? spread_layout(lowering, layout, corner.column) : layout;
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
  if (order == RunOrder::Spread) {
    const std::size_t blocks = across_ * width_ / kSpreadColumns;
    runs.resize(cells.size());
    for (std::size_t block = 0; block < cells.size() / kSpreadRows; ++block) {
      const std::span<ir::Expr> own = std::span(cells).subspan(block * kSpreadRows, kSpreadRows);
      spread(writer_.lowering().launch(), own);
      for (std::size_t row = 0; row < own.size(); ++row)
        runs[(block / blocks * kSpreadRows + row) * blocks + block % blocks] = own[row];
    }
    return runs;
  }
  for (auto first = cells.begin(); first != cells.end(); first += lanes) {
    const ir::Expr run = ir::concat({first, first + lanes});
    runs.push_back(order == RunOrder::Traded ? traded(writer_.lowering().launch(), run) : run);
  }
  return runs;
}

void MatrixGrid::pack(const std::vector<ir::Expr>& runs) const {
  for (std::size_t n = 0; n < matrices_.size(); ++n) {
    std::vector<ir::Expr> cells;
    for (int cell = 0; cell < ir::cells_per_thread(writer_.matrix(matrices_[n])); ++cell) {
      cells.push_back(ir::lane(runs[pair_of(n, cell)], cell % kCellPair));
    }
    writer_.pack(matrices_[n], std::move(cells));
  }
}

void multiply_column(const MatrixWriter& writer, const MatrixGrid& sums, std::size_t column, std::span<const int> lefts,
                     int right, bool replaces) {
  for (std::size_t row = 0; row < sums.down(); ++row)
    writer.add({replaces ? MatrixOp::Multiply : MatrixOp::MultiplyAdd, {sums.at(row, column), lefts[row], right}});
}

void multiply_parts(const MatrixWriter& writer, std::span<const MatrixGrid> sums, std::size_t column,
                    std::span<const std::vector<int>> lefts, std::size_t part, int right) {
  for (std::size_t left = 0; left < (part == 0 ? lefts.size() : 1); ++left)
    multiply_column(writer, sums[(left + part) % sums.size()], column, lefts[left], right);
}

}  // namespace lanecast::schedule
