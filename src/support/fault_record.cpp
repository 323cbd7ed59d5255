#include "support/fault_record.h"

#include <algorithm>
#include <string_view>

#include "support/fail.h"
#include "support/plan.h"

namespace lanecast {

static_assert(sizeof(FaultRecord) == kBufferAlignment);

namespace {

std::string with_value(std::string_view message, std::string_view value) {
  std::string text;
  while (!message.empty()) {
    const bool is_place = message.starts_with("{}");
    text += is_place ? value : message.substr(0, 1);
    message.remove_prefix(is_place || message.starts_with("{{") || message.starts_with("}}") ? 2 : 1);
  }
  return text;
}

}  // namespace

std::string escape_braces(std::string_view text) {
  std::string escaped;
  for (const char c : text) escaped.append(c == '{' || c == '}' ? 2 : 1, c);
  return escaped;
}

bool has_place_for_value(std::string_view message) { return with_value(message, "") != with_value(message, "0"); }

std::string describe_fault(const FaultRecord& record, std::span<const std::string> messages) {
  if (const std::uint32_t last = std::max(record.greatest, record.first_with_value); last > messages.size()) {
    return fmt::format("a kernel reported fault {}, which its plan does not list", last);
  }
  const std::string& greatest = messages[record.greatest - 1];
  if (record.first_with_value == 0 || !has_place_for_value(greatest)) return greatest;
  // The record has room for one value, so among such faults the first stands for the greatest.
  return with_value(messages[record.first_with_value - 1], std::to_string(record.value));
}

}  // namespace lanecast
