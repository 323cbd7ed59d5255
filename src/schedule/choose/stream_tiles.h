#pragma once

#include "schedule/choose/tiles.h"

namespace lanecast::schedule {

std::optional<StreamPlan> plan_stream(Chooser& chooser, const Stream& stream);
/// Sets the plan's sources, as `load_operands` does, and gives what its tiles load.
std::vector<Term> load_stream_operands(Chooser& chooser, const Stream& stream, StreamPlan& plan, double seconds);

}  // namespace lanecast::schedule
