#pragma once

// Values as they are typed on a command line, and as they are shown.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lanecast/scalar_type.h"

namespace lanecast::command {

/// Holds every value of every integer type.
__extension__ using Integer = __int128;

inline bool is_float(ScalarType type) { return type >= ScalarType::F16; }

/// Decimal or `0x` hexadecimal, from -2^64 to 2^64.
std::optional<Integer> parse_integer(std::string_view text);
std::optional<double> parse_float(std::string_view text);
/// Throws an `ErrorKind::Usage` that quotes `whole`.
std::int64_t parse_whole_number(std::string_view text, std::string_view whole);

struct Assignment {
  std::string name;
  std::string value;
};

/// Throws an `ErrorKind::Usage` unless the text is NAME=VALUE.
Assignment parse_assignment(const std::string& text);

bool contains(const std::vector<std::string>& names, const std::string& name);
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// "1.25 ms"
std::string format_seconds(double seconds);
/// "1.5 GiB"
std::string format_bytes(std::int64_t bytes);

}  // namespace lanecast::command
