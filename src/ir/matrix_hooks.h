#pragma once

// What the text form, the verifier and the interpreter need to know of matrices.

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ir/evaluate.h"
#include "ir/module.h"
#include "support/target.h"

namespace lanecast::ir {

std::string_view name_of(MatrixOp op);
std::optional<MatrixOp> parse_matrix_op(std::string_view name);

/// These throw `ErrorKind::Program`; the caller adds the place, and has checked scopes and uniform control flow.
void verify_matrix(const MatrixStmt& stmt, const Kernel& kernel);
void verify_matrix_legal(const MatrixStmt& stmt, const Kernel& kernel, const Target& target);

/// The interpreter's workgroup at a matrix statement. Threads are numbered from 0, along the first axis fastest.
class MatrixThreads {
 public:
  virtual ~MatrixThreads() = default;

  /// Those that have reached the statement, in order.
  virtual std::span<const int> active() const = 0;
  virtual Lanes operand(int thread, int place) const = 0;
  virtual void set_result(int thread, int place, const Lanes& value) = 0;
  /// One element of a buffer, with the index checked.
  virtual std::uint64_t read(int thread, const Buffer* buffer, std::int64_t index) = 0;
  virtual void write(int thread, const Buffer* buffer, std::int64_t index, std::uint64_t bits) = 0;
  /// Room for `Kernel::matrices[matrix]`, one for each thread; empty when the workgroup starts.
  virtual std::vector<std::uint64_t>& cells(int thread, int matrix) = 0;
};

void interpret_matrix(const MatrixStmt& stmt, const Kernel& kernel, MatrixThreads& threads);
void interpret_boxes(const MatrixStmt& stmt, MatrixThreads& threads);

}  // namespace lanecast::ir
