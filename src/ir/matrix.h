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
  Pack,         ///< (accumulator, or left matrix of floats; each of this thread's cells), rounding to nearest.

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
};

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

}  // namespace lanecast::ir
