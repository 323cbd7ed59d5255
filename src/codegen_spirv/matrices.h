#pragma once

// Spells matrix statements with SPV_KHR_cooperative_matrix.

#include "codegen_spirv/memory.h"

namespace lanecast::codegen_spirv {

class Matrices {
 public:
  Matrices(Builder& builder, Values& values, Memory& memory, const ir::Kernel& kernel);

  void emit(const ir::MatrixStmt& stmt);
};

}  // namespace lanecast::codegen_spirv
