#pragma once

// Where a matrix's cells are: among the threads of its team, and in the memory behind a view.

#include <algorithm>

#include "ir/build.h"
#include "support/matrix_units.h"

namespace lanecast::ir {

/// A right matrix is held as its transpose would be, so for one these are columns.
inline int rows_per_thread(const Matrix& matrix) {
  return (matrix.use == MatrixUse::Right ? matrix.columns : matrix.rows) * kRowTeam / matrix.team;
}
inline int cells_per_thread(const Matrix& matrix) { return matrix.rows * matrix.columns / matrix.team; }

template <typename Number>
struct Cell {
  Number row;
  Number column;
};

/// The cell that is number `place` of those that the team's `member` holds. `Number` is `int` or `Expr`.
template <typename Number>
Cell<Number> cell_of(const Matrix& matrix, Number member, int place) {
  const int rows = rows_per_thread(matrix);
  const int band = std::min(matrix.team / kRowTeam, 8);
  const Number quad = member / kRowTeam;
  const int pair = place / kCellPair;
  const Number row = quad / band * (band * rows) + quad % band + pair % rows * band;
  const Number column = member % kRowTeam * kCellPair + (pair / rows * kColumnBlock + place % kCellPair);
  return matrix.use == MatrixUse::Right ? Cell<Number>{column, row} : Cell<Number>{row, column};
}

/// Where element `place` of a line lies in its panel. Lines swap their 16-byte pieces, to spread them over the banks.
template <typename Number>
Number swizzled(Number line, Number place, ScalarType element) {
  const int piece = elements_in(kCopyBytes, element);
  return line * elements_in(kLineBytes, element) + ((place / piece) ^ (line % kSwizzledLines)) * piece + place % piece;
}

}  // namespace lanecast::ir
