#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace lanecast::runtime {

enum class LogLevel : std::uint8_t { Debug, Warning };

/// Called on any thread, perhaps while a device is locked, so it must not call Lanecast.
using LogCallback = std::function<void(LogLevel, std::string_view)>;

/// For the whole process. Without a callback, messages are dropped.
void set_log_callback(LogCallback callback);

void log(LogLevel level, std::string_view message);

}  // namespace lanecast::runtime
