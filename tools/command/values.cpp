#include "command/values.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "command/commands.h"

namespace lanecast::command {

std::optional<Integer> parse_integer(std::string_view text) {
  const int sign = text.starts_with('-') ? -1 : 1;
  if (text.find_first_of("+-") == 0) text.remove_prefix(1);
  const int base = text.starts_with("0x") || text.starts_with("0X") ? 16 : 10;
  if (base == 16) text.remove_prefix(2);
  if (text.empty()) return std::nullopt;
  Integer value = 0;
  for (const char& character : text) {
    int digit = 0;
    if (std::from_chars(&character, &character + 1, digit, base).ec != std::errc()) return std::nullopt;
    value = value * base + digit;
    if (value > Integer{1} << 64) return std::nullopt;
  }
  return sign * value;
}

std::optional<double> parse_float(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::int64_t parse_whole_number(std::string_view text, std::string_view whole) {
  const std::optional<Integer> value = parse_integer(text);
  if (!value || *value < INT64_MIN || *value > INT64_MAX) {
    refuse(ErrorKind::Usage, "in '{}', '{}' is not a whole number of 64 bits, written in digits alone", whole, text);
  }
  return static_cast<std::int64_t>(*value);
}

Assignment parse_assignment(const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos || equals + 1 == text.size()) {
    refuse(ErrorKind::Usage, "'{}' is not of the form NAME=VALUE, with no spaces", text);
  }
  return {canonical_name(text.substr(0, equals)), text.substr(equals + 1)};
}

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t start = 0; start <= text.size(); start += parts.back().size() + 1) {
    parts.emplace_back(text.substr(start, text.find(separator, start) - start));
  }
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string format_seconds(double seconds) {
  if (seconds >= 1) return fmt::format("{:.2f} s", seconds);
  return seconds >= 1e-3 ? fmt::format("{:.3f} ms", seconds * 1e3) : fmt::format("{:.1f} us", seconds * 1e6);
}

std::string format_bytes(std::int64_t bytes) {
  const double mebibytes = static_cast<double>(bytes) / (1 << 20);
  return mebibytes >= 1024 ? fmt::format("{:.1f} GiB", mebibytes / 1024) : fmt::format("{:.0f} MiB", mebibytes);
}

}  // namespace lanecast::command
