// What matrix statements compute. A team's cells are kept, row by row, with its first thread. Background work is
// done at once.

#include <cstdint>
#include <vector>

#include "ir/matrix_hooks.h"
#include "ir/matrix_layout.h"
#include "support/fail.h"

namespace lanecast::ir {
namespace {

class Team {
 public:
  Team(const MatrixStmt& stmt, const Kernel& kernel, MatrixThreads& threads, int first)
      : stmt_(stmt), kernel_(kernel), threads_(threads), first_(first), matrix_(kernel.matrices[stmt.matrices[0]]) {}

  void run() {
    switch (stmt_.op) {
      case MatrixOp::Fill: return reset(threads_.operand(first_, 0)[0]);
      case MatrixOp::Load:
      case MatrixOp::View: return load();
      case MatrixOp::Store: return store();
      case MatrixOp::Multiply: reset(0); return multiply_add();
      case MatrixOp::MultiplyAdd: return multiply_add();
      case MatrixOp::Unpack: return unpack();
      case MatrixOp::Pack: return pack();
      case MatrixOp::Copy: return copy();
      default: return;
    }
  }

 private:
  void reset(std::uint64_t bits) {
    threads_.cells(first_, stmt_.matrices[0]).assign(static_cast<std::size_t>(matrix_.rows) * matrix_.columns, bits);
  }

  std::vector<std::uint64_t>& cells(std::size_t place) {
    std::vector<std::uint64_t>& held = threads_.cells(first_, stmt_.matrices[place]);
    if (held.empty()) {
      fail(ErrorKind::Data, "matrix '{}' is read before it is set", kernel_.matrices[stmt_.matrices[place]].name);
    }
    return held;
  }

  std::int64_t offset(int thread, int place) const {
    const auto value = static_cast<std::int64_t>(
        integer_value(stmt_.operands[place]->type.scalar, threads_.operand(thread, place)[0]));
    if (value % elements_in(kCopyBytes, matrix_.element) != 0) {
      fail(ErrorKind::Data, "matrix_{} needs multiples of 16 bytes, not {} elements", name_of(stmt_.op), value);
    }
    return value;
  }

  std::int64_t team_offset(int place) const {
    const std::int64_t value = offset(first_, place);
    for (int member = 1; member < matrix_.team; ++member) {
      if (offset(first_ + member, place) == value) continue;
      fail(ErrorKind::Data, "the threads of a team give matrix_{} different offsets", name_of(stmt_.op));
    }
    return value;
  }

  /// The index of each cell, row by row.
  std::vector<std::int64_t> places() const {
    const std::int64_t start = team_offset(0);
    const std::int64_t stride = team_offset(1);
    const bool column_major = stmt_.column_major || matrix_.form == MatrixForm::ColumnMajorView;
    const int width = elements_in(kLineBytes, matrix_.element);
    std::vector<std::int64_t> found;
    for (int row = 0; row < matrix_.rows; ++row) {
      for (int column = 0; column < matrix_.columns; ++column) {
        const int line = column_major ? column : row;
        const int place = column_major ? row : column;
        if (stmt_.op != MatrixOp::View) {
          found.push_back(start + line * stride + place);
          continue;
        }
        const std::int64_t plain = start + place / width * stride + std::int64_t{line} * width + place % width;
        found.push_back(swizzled(plain / width, plain % width, matrix_.element));
      }
    }
    return found;
  }

  // Legal IR may hold narrow elements in words.
  std::uint64_t read(int thread, const Buffer* buffer, std::int64_t index) {
    const int bits = bit_width(matrix_.element);
    const int packed = std::max(1, bit_width(buffer->element) / bits);
    const std::uint64_t word = threads_.read(thread, buffer, index < 0 ? index : index / packed);
    return word >> (index % packed * bits) & (~std::uint64_t{0} >> (64 - bits));
  }

  void load() {
    reset(0);
    std::vector<std::uint64_t>& held = cells(0);
    const std::vector<std::int64_t> from = places();
    for (std::size_t cell = 0; cell < held.size(); ++cell) held[cell] = read(first_, stmt_.buffers[0], from[cell]);
  }

  void store() {
    const std::vector<std::uint64_t>& held = cells(0);
    const std::vector<std::int64_t> to = places();
    for (std::size_t cell = 0; cell < held.size(); ++cell) {
      threads_.write(first_, stmt_.buffers[0], to[cell], held[cell]);
    }
  }

  void copy() {
    const int bits = bit_width(matrix_.element);
    const int packed = std::max(1, bit_width(stmt_.buffers[0]->element) / bits);
    for (int thread = first_; thread < first_ + matrix_.team; ++thread) {
      const bool is_wanted = threads_.operand(thread, 2)[0] != 0;
      const std::int64_t to = offset(thread, 0);
      const std::int64_t from = is_wanted ? offset(thread, 1) : 0;
      for (int done = 0; done < elements_in(kCopyBytes, matrix_.element); done += packed) {
        std::uint64_t word = 0;
        for (int part = 0; is_wanted && part < packed; ++part) {
          word |= read(thread, stmt_.buffers[1], from + done + part) << (part * bits);
        }
        threads_.write(thread, stmt_.buffers[0], (to + done) / packed, word);
      }
    }
  }

  /// Every value that a matrix holds is exact in a `double`, and so is every product of two narrow operands.
  std::vector<double> numbers(std::size_t place) {
    const ScalarType type = kernel_.matrices[stmt_.matrices[place]].element;
    std::vector<double> values;
    for (const std::uint64_t bits : cells(place)) {
      values.push_back(is_float(type) ? float_value(type, bits) : static_cast<double>(integer_value(type, bits)));
    }
    return values;
  }

  void multiply_add() {
    const std::vector<double> before = numbers(0);
    const std::vector<double> left = numbers(1);
    const std::vector<double> right = numbers(2);
    const auto columns = static_cast<std::size_t>(matrix_.columns);
    const std::size_t depth = right.size() / columns;
    std::vector<std::uint64_t>& held = cells(0);
    for (std::size_t cell = 0; cell < held.size(); ++cell) {
      const double* row = &left[cell / columns * depth];
      const double* column = &right[cell % columns];
      double sum = before[cell];
      for (std::size_t step = 0; step < depth; ++step) sum += row[step] * column[step * columns];
      held[cell] = is_float(matrix_.element) ? float_bits(matrix_.element, sum)
                                             : integer_bits(matrix_.element, static_cast<WideInt>(sum));
    }
  }

  std::uint64_t& cell(int member, int place) {
    const Cell<int> at = cell_of(matrix_, member, place);
    return cells(0)[static_cast<std::size_t>(at.row) * matrix_.columns + at.column];
  }

  void unpack() {
    for (int member = 0; member < matrix_.team; ++member) {
      for (int place = 0; place < cells_per_thread(matrix_); ++place) {
        threads_.set_result(first_ + member, place, {cell(member, place)});
      }
    }
  }

  void pack() {
    reset(0);
    const bool in_words = packs_words(stmt_);
    for (int member = 0; member < matrix_.team; ++member) {
      for (int place = 0; place < cells_per_thread(matrix_); ++place) {
        const std::uint64_t bits = threads_.operand(first_ + member, in_words ? place / kCellPair : place)[0];
        cell(member, place) = in_words ? bits >> place % kCellPair * 16 & 0xffff
                                       : convert_bits(cell_type(matrix_.element), matrix_.element, bits);
      }
    }
  }

  const MatrixStmt& stmt_;
  const Kernel& kernel_;
  MatrixThreads& threads_;
  int first_;
  const Matrix& matrix_;
};

}  // namespace

void interpret_matrix(const MatrixStmt& stmt, const Kernel& kernel, MatrixThreads& threads) {
  if (is_box_op(stmt.op)) return interpret_boxes(stmt, threads);
  if (stmt.matrices.empty()) return;
  const int team = kernel.matrices[stmt.matrices[0]].team;
  const std::span<const int> active = threads.active();
  for (std::size_t place = 0; place < active.size(); place += team) {
    const int first = active[place];
    if (first % team != 0 || place + team > active.size() || active[place + team - 1] != first + team - 1) {
      fail(ErrorKind::Data, "only part of a team reaches matrix_{}", name_of(stmt.op));
    }
    Team(stmt, kernel, threads, first).run();
  }
}

}  // namespace lanecast::ir
