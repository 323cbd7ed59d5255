#pragma once

#include <cstdint>
#include <vector>

#include "lanecast/lanecast.h"

namespace lanecast::driver {

/// `compare_with_reference`, whose sample ends after `effort` units of work.
std::vector<Comparison> compare_outputs(const Kernel& kernel, Arguments inputs, Tensors outputs, std::int64_t effort);

}  // namespace lanecast::driver
