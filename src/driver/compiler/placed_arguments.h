#pragma once

#include "driver/calls/placement.h"
#include "program/program.h"

namespace lanecast::driver {

/// The program, with these arguments taken as `Placement` describes. An input becomes a map that reads its flat
/// buffer, and an output is scattered into its own, so the scheduler fuses them as it would any other.
frontend::Program place_arguments(frontend::Program program, const detail::Placements& placements);

}  // namespace lanecast::driver
