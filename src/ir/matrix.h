#pragma once

// Opaque matrices, each held jointly by a team of threads with consecutive local ids.

#include <cstdint>
#include <string>
#include <vector>

#include "ir/expr.h"

namespace lanecast::ir {

enum class MatrixUse : std::uint8_t { Left, Right, Accumulator };

/// A view holds no cells: products read them from shared memory as they run.
enum class MatrixForm : std::uint8_t { Held, RowMajorView, ColumnMajorView };

struct Matrix {
  std::string name;
  MatrixUse use = MatrixUse::Accumulator;
  ScalarType element = ScalarType::F32;
  int rows = 0;
  int columns = 0;
  int team = 32;  ///< A subgroup, or the four that run a background product.
  MatrixForm form = MatrixForm::Held;
};

/// Offsets and strides count elements of the first matrix's type and are multiples of 16 bytes. Except in `Copy`,
/// they are the same for the whole team. Cells travel as their `cell_type`, in the order that `cell_of` gives.
enum class MatrixOp : std::uint8_t {
  Fill,         ///< (accumulator; value)
  Load,         ///< (matrix; shared buffer; offset, stride)
  Store,        ///< (accumulator; shared buffer; offset, stride)
  Multiply,     ///< (accumulator, left, right)
  MultiplyAdd,  ///< (accumulator, left, right)
  Unpack,       ///< (accumulator) binds each of this thread's cells.
  Pack,         ///< (accumulator, or operand of floats; this thread's cells), rounding to nearest.

  /// (view; shared buffer; offset, stride between panels). A panel is a run of 128-byte lines, each a piece of a row
  /// or of a column, laid out as `swizzled` says. The view starts in a line whose number is a multiple of 8.
  View,
  // A product whose right side is a view runs in the background. Until it has been awaited, its accumulator goes
  // only to other products, and its operands stay as they are.
  StartProducts,   ///< (the matrices set since they last went to a product)
  CommitProducts,  ///< Ends a batch.
  AwaitProducts,   ///< (the accumulators; how many of the latest batches may still be running)

  /// (matrix; shared buffer, global buffer; to, from, condition) One thread copies 16 bytes in the background, or
  /// writes zeros if the condition is false.
  Copy,
  CommitCopies,  ///< Ends a batch.
  AwaitCopies,   ///< (how many of the latest batches may still be running) Other threads also need a barrier.
  // A box is a panel that the workgroup copies in the background, from a tensor that an earlier launch has described.
  // These take the first thread's values, and count pieces of 16 bytes.
  Describe,    ///< (maps, source; map, start, places, lines, pitch, lines in a box)
  StartBoxes,  ///< (signals, maps; how many signals, how many maps) A barrier must follow.
  /// (shared buffer, signals, maps, source; to, signal, map, lines in a box, place, line, base). `base` moves the whole
  /// tensor. What lies outside it becomes zeros, as all does if `base` is negative.
  CopyBox,
  CommitBoxes,  ///< (signals; signal) Ends the signal's batch.
  AwaitBoxes,   ///< (signals; signal, the parity of the number of its latest batch, counted from 0)
};

inline bool is_box_op(MatrixOp op) { return op >= MatrixOp::Describe; }

/// Passes that know nothing of matrices treat one as a statement that evaluates `operands`, reads and writes
/// `buffers`, and binds `results`.
struct MatrixStmt {
  MatrixOp op = MatrixOp::Fill;
  std::vector<int> matrices = {};  ///< Places in `Kernel::matrices`.
  std::vector<const Buffer*> buffers = {};
  std::vector<Expr> operands = {};
  std::vector<const Variable*> results = {};
  bool column_major = false;
};

/// Whether a `Pack` gives an operand's cells as they are held, two to a `u32`.
inline bool packs_words(const MatrixStmt& pack) {
  return !pack.operands.empty() && pack.operands[0]->type == Type{ScalarType::U32};
}

}  // namespace lanecast::ir
