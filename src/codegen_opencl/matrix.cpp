#include "codegen_opencl/printer.h"
#include "support/fail.h"

namespace lanecast::codegen_opencl {

void declare_matrices(Printer& /*printer*/) {}

void print_matrix(Printer& printer, const ir::MatrixStmt& /*stmt*/) {
  fail(ErrorKind::Program, "target '{}' has no matrix unit", printer.target().name);
}

}  // namespace lanecast::codegen_opencl
