#pragma once

// Where a matrix's cells are: among the threads of its team, and in the memory behind a view.

#include <algorithm>

#include "ir/build.h"
#include "support/target.h"

namespace lanecast::ir {

/// Four neighbouring threads share their rows, and of every eight columns each has two neighbours.
constexpr int kRowTeam = 4;
constexpr int kCellPair = 2;
constexpr int kColumnBlock = kRowTeam * kCellPair;

constexpr int kCopyBytes = 16;
constexpr int kLineBytes = 128;
constexpr int kSwizzledLines = 8;

/// Background products: the threads and rows of one, and its most columns.
constexpr int kBackgroundTeam = 128;
constexpr int kBackgroundRows = 64;
constexpr int kBackgroundColumns = 256;

inline bool has_background_products(const Target& target) { return target.quirks.ptx_retarget; }
inline bool has_background_copies(const Target& target) { return target.quirks.inline_ptx >= 80; }

constexpr int elements_in(int bytes, ScalarType element) { return bytes / static_cast<int>(size_of(element)); }
constexpr ScalarType cell_type(ScalarType element) { return is_float(element) ? ScalarType::F32 : ScalarType::I32; }

inline int rows_per_thread(const Matrix& matrix) { return matrix.rows * kRowTeam / matrix.team; }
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
  return {quad / band * (band * rows) + quad % band + pair % rows * band,
          member % kRowTeam * kCellPair + (pair / rows * kColumnBlock + place % kCellPair)};
}

/// Where element `place` of a line lies in its panel. Lines swap their 16-byte pieces, to spread them over the banks.
template <typename Number>
Number swizzled(Number line, Number place, ScalarType element) {
  const int piece = elements_in(kCopyBytes, element);
  return line * elements_in(kLineBytes, element) + ((place / piece) ^ (line % kSwizzledLines)) * piece + place % piece;
}

/// The shared memory that a workgroup needs to `Pack` and `Unpack` matrices of this shape.
inline std::int64_t exchange_bytes(const Target& target, int threads, int rows, int columns) {
  constexpr std::int64_t kAccumulatorAndLeftBytes = 4 + 2;
  if (target.quirks.known_matrix_layout) return 0;
  return threads / target.subgroup_size * kAccumulatorAndLeftBytes * rows * columns;
}

}  // namespace lanecast::ir
