#include "program/program.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/wording.h"

namespace lanecast::frontend {
namespace {

std::string out_of_range(const Tensor& tensor, std::size_t axis, std::string_view subscript) {
  return fmt::format("a subscript of '{}' is out of range for its shape {}{}", tensor.name,
                     describe_shape(tensor.shape),
                     subscript.empty() ? "" : fmt::format(": it is {} on axis {}", subscript, axis));
}

}  // namespace

std::string bad_read_message(const Program& program, const Node& read, std::size_t axis, std::string_view subscript) {
  const bool counts_from_end = std::any_of(read.operands.begin(), read.operands.end(), [&](NodeId operand) {
    const Node& node = program.nodes[operand];
    return node.op == Op::Constant && static_cast<std::int64_t>(node.bits) < 0;
  });
  const char* mend = counts_from_end ? "; negative subscripts do not wrap, so count from the extent, as in x[N - 1]"
                                     : "; to allow that, give the read a fallback with '?\?'";
  return program.source->describe(read.location, out_of_range(program.tensors[read.id], axis, subscript) + mend);
}

std::string bad_store_message(const Program& program, const Tensor& scatter, std::size_t axis,
                              std::string_view subscript) {
  return program.source->describe(scatter.location, out_of_range(scatter, axis, subscript));
}

std::string empty_reduction_message(const Program& program, Location where) {
  return program.source->describe(where, "argmax or argmin of an empty range has no answer");
}

}  // namespace lanecast::frontend
