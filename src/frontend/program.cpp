#include "frontend/program.h"

#include <fmt/core.h>

#include "support/wording.h"

namespace lanecast::frontend {

std::string out_of_range_message(const Program& program, TensorId tensor, Location where) {
  const Tensor& target = program.tensors[tensor];
  const bool is_store = target.kind == TensorKind::Scatter && target.location.offset == where.offset;
  return program.source->describe(
      where,
      fmt::format("a subscript of '{}' is out of range for its shape {}{}", target.name, describe_shape(target.shape),
                  is_store ? "" : "; to allow that, give the read a fallback with '?\?'"));
}

std::string empty_reduction_message(const Program& program, Location where) {
  return program.source->describe(where, "argmax or argmin of an empty range has no answer");
}

}  // namespace lanecast::frontend
