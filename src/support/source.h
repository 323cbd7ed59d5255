#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lanecast {

/// A byte offset into a `Source`'s text.
struct Location {
  static constexpr std::uint32_t kNowhere = UINT32_MAX;
  std::uint32_t offset = kNowhere;
};

/// A program's text, and the name that messages give it.
struct Source {
  std::string name;
  std::string text;

  /// "FILE:LINE:COLUMN: error: MESSAGE", then the line and a caret. With no location, "FILE: error: MESSAGE".
  std::string describe(Location where, std::string_view message) const;

  /// Throws `describe(where, message)` as an `ErrorKind::Program`.
  [[noreturn]] void reject(Location where, std::string_view message) const;
};

}  // namespace lanecast
