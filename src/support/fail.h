#pragma once

#include <fmt/core.h>

#include "lanecast/error.h"

namespace lanecast {

template <typename... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kind, fmt::vformat(format, fmt::make_format_args(args...)));
}

/// For a broken invariant of Lanecast's own, never for a user's mistake.
template <typename... Args>
[[noreturn]] void bug(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(ErrorKind::Internal, fmt::vformat(format, fmt::make_format_args(args...)));
}

}  // namespace lanecast
