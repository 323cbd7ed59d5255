// The statements for boxes, as calls.

#include <fmt/format.h>

#include <string>
#include <vector>

#include "codegen_opencl/printer.h"
#include "ir/matrix_hooks.h"
#include "support/box_functions.h"
#include "support/matrix_units.h"

namespace lanecast::codegen_opencl {

void print_boxes(Printer& printer, const ir::MatrixStmt& stmt) {
  const auto value = [&](std::size_t place) { return spell(printer, stmt.operands[place]); };
  const auto buffer = [&](std::size_t place) { return printer.name(stmt.buffers[place]); };
  const auto words = [&](std::size_t place, std::size_t number, int each) {
    return fmt::format("{} + {} * {}", buffer(place), value(number).at(Precedence::Product), each);
  };
  const auto pieces = [&](std::size_t place, std::size_t number) {
    return fmt::format("({} uint4*){} + {}", space_name(stmt.buffers[place]->space), buffer(place),
                       value(number).at(Precedence::Product));
  };
  const auto call = [&](std::string_view function, std::vector<std::string> arguments, std::size_t first_plain) {
    for (std::size_t place = first_plain; place < stmt.operands.size(); ++place) arguments.push_back(value(place).code);
    const std::string name = printer.define(fmt::format("lc_{}", name_of(stmt.op)), [&] {
      return fmt::format("__attribute__((always_inline))\n{}", function);
    });
    printer.line(fmt::format("{}({});", name, fmt::join(arguments, ", ")));
  };
  printer.code().needs_ptx_retarget = true;
  switch (stmt.op) {
    case ir::MatrixOp::Describe: return call(kDescribeFunction, {words(0, 0, kMapWords), pieces(1, 1)}, 2);
    case ir::MatrixOp::StartBoxes: return call(kStartBoxesFunction, {buffer(0), buffer(1)}, 0);
    case ir::MatrixOp::CopyBox:
      return call(kCopyBoxFunction, {pieces(0, 0), words(1, 1, kSignalWords), words(2, 2, kMapWords)}, 3);
    case ir::MatrixOp::CommitBoxes: return call(kCommitBoxesFunction, {words(0, 0, kSignalWords)}, 1);
    default: return call(kAwaitBoxesFunction, {words(0, 0, kSignalWords)}, 1);
  }
}

}  // namespace lanecast::codegen_opencl
