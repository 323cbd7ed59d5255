#include "program/program.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/wording.h"

namespace lanecast::frontend {
namespace {

std::string out_of_range(const Tensor& tensor) {
  return fmt::format("a subscript of '{}' is out of range for its shape {}", tensor.name, describe_shape(tensor.shape));
}

}  // namespace

std::string bad_read_message(const Program& program, const Node& read) {
  const bool counts_from_end = std::any_of(read.operands.begin(), read.operands.end(), [&](NodeId subscript) {
    const Node& node = program.nodes[subscript];
    return node.op == Op::Constant && static_cast<std::int64_t>(node.bits) < 0;
  });
  const char* mend = counts_from_end ? "; negative subscripts do not wrap, so count from the extent, as in x[N - 1]"
                                     : "; to allow that, give the read a fallback with '?\?'";
  return program.source->describe(read.location, out_of_range(program.tensors[read.id]) + mend);
}

std::string bad_store_message(const Program& program, const Tensor& scatter) {
  return program.source->describe(scatter.location, out_of_range(scatter));
}

std::string empty_reduction_message(const Program& program, Location where) {
  return program.source->describe(where, "argmax or argmin of an empty range has no answer");
}

}  // namespace lanecast::frontend
