#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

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

  struct Position {
    int line = 1;
    int column = 1;  ///< In code points.
  };
  /// Optional: see `index`.
  std::vector<Position> milestones = {};

  /// Makes `describe` take constant time, for a text that no longer changes and may be described often.
  void index();

  Position position_of(Location where) const;

  /// "FILE:LINE:COLUMN: error: MESSAGE", then the line and a caret. With no location, "FILE: error: MESSAGE".
  std::string describe(Location where, std::string_view message) const;

  /// Throws `describe(where, message)` as an `ErrorKind::Program`.
  [[noreturn]] void reject(Location where, std::string_view message) const;
};

}  // namespace lanecast
