#pragma once

#include <cstdio>
#include <vector>

#include "command/commands.h"

namespace lanecast::command {

/// A compiled kernel with its inputs and outputs on the device.
struct Call {
  Kernel kernel;
  Device device;
  std::vector<Argument> inputs = {};
  std::vector<Tensor> outputs = {};
  Preparation preparation = {};
};

/// Refuses all that it can before it spends time or memory on tensors. With a seed, unbound tensors are random.
Call set_up_call(const Request& request, const Program& program, std::optional<std::uint64_t> seed);

/// Compares the outputs, once the call has run, with the reference. Reports to `out`, and throws if any is wrong.
void check_outputs(const Call& call, std::FILE* out);

}  // namespace lanecast::command
