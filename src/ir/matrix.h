#pragma once

// Opaque matrices, held jointly by a subgroup's threads.

#include <cstdint>
#include <string>
#include <vector>

#include "ir/expr.h"

namespace lanecast::ir {

enum class MatrixUse : std::uint8_t { Left, Right, Accumulator };

struct Matrix {
  std::string name;
  MatrixUse use = MatrixUse::Accumulator;
  ScalarType element = ScalarType::F32;
  int rows = 0;
  int columns = 0;
};

enum class MatrixOp : std::uint8_t { Fill, Load, Store, MultiplyAdd };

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
