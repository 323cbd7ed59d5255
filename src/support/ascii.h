#pragma once

#include <string>
#include <string_view>

namespace lanecast {

/// Unlike `std::tolower`, it does not follow the locale.
constexpr char lowered(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

inline std::string lowered(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = lowered(c);
  return result;
}

}  // namespace lanecast
