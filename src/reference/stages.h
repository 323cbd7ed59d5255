#pragma once

// A check in stages. One element of a weight's gradient can need every product of a large batch, which is more than a
// check may compute. Then the device stores those products, each is sampled, and what follows takes them as given.

#include <span>
#include <vector>

#include "reference/reference.h"

namespace lanecast::frontend {

/// The temporaries to take from the device, in order. None if an element of each output is within reach, which is as
/// many times the `effort` as `kWorkLimit` is the usual one.
std::vector<TensorId> choose_stages(const Program& program, std::span<const std::int64_t> sizes, std::int64_t effort);

/// The program whose outputs are those tensors.
Program with_outputs(Program program, std::span<const TensorId> tensors);

}  // namespace lanecast::frontend
