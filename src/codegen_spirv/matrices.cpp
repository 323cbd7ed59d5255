#include "codegen_spirv/matrices.h"

#include "support/fail.h"

namespace lanecast::codegen_spirv {

Matrices::Matrices(Builder& /*builder*/, Values& /*values*/, Memory& /*memory*/, const ir::Kernel& /*kernel*/) {}

void Matrices::emit(const ir::MatrixStmt& /*stmt*/) { bug("a matrix statement reached the SPIR-V emitter"); }

}  // namespace lanecast::codegen_spirv
