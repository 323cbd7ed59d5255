#pragma once

#include <string_view>

#include "lanecast/device.h"

namespace lanecast::runtime {

/// Gives the message to the callback of `set_log_callback`, if there is one.
void log(LogLevel level, std::string_view message);

}  // namespace lanecast::runtime
