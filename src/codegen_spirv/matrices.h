#pragma once

// Spells matrix statements with SPV_KHR_cooperative_matrix.

#include <vector>

#include "codegen_spirv/memory.h"

namespace lanecast::codegen_spirv {

class Matrices {
 public:
  Matrices(Builder& builder, Values& values, Memory& memory, const ir::Kernel& kernel);

  void emit(const ir::MatrixStmt& stmt);

 private:
  struct Declared {
    const ir::Matrix* matrix = nullptr;
    Id element = 0;
    Id type = 0;
    Id variable = 0;
  };

  /// The statement's matrix number `place`, declared on first use.
  const Declared& declared(const ir::MatrixStmt& stmt, std::size_t place);
  Id element_type(ScalarType element);
  Id value_of(const Declared& matrix);
  Id filled(const Declared& matrix, Id element);
  /// The pointer, the layout, the stride and the memory operands.
  Words place_in_memory(const ir::MatrixStmt& stmt);
  Id product(const ir::MatrixStmt& stmt);
  Id cell_pointer(const Declared& matrix, std::size_t place);
  void pack(const ir::MatrixStmt& stmt);

  Builder& builder_;
  Values& values_;
  Memory& memory_;
  const ir::Kernel& kernel_;
  std::vector<Declared> declared_;
};

}  // namespace lanecast::codegen_spirv
