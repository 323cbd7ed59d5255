#pragma once

#include <span>

#include "program/program.h"

namespace lanecast::frontend {

/// Removes the nodes, indices and temporaries that no output needs. The rest keep their order.
/// The tensors that stay are put in `order`, if that is given.
void prune(Program& program, std::span<const TensorId> order = {});

}  // namespace lanecast::frontend
