#pragma once

#include <functional>

#include "schedule/nest_shape.h"

namespace lanecast::schedule {

using TeamWork = std::function<void(Lowering& lowering, const Gait& gait, std::span<const Copy> copies)>;

/// Adds the launch that serves one class of lengths. `work` writes what each team does with its copies.
void launch_teams(Planner& planner, const Nest& nest, const NestShape& shape, const LengthClass& lengths,
                  const TeamWork& work);

}  // namespace lanecast::schedule
