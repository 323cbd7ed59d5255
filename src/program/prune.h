#pragma once

#include "program/program.h"

namespace lanecast::frontend {

/// Removes the nodes, indices and temporaries that no output needs. The rest keep their order.
void prune(Program& program);

}  // namespace lanecast::frontend
