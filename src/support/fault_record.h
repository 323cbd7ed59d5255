#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace lanecast {

/// The bytes of a call's fault buffer, all 0 beforehand. Numbers count `Plan::faults` from 1.
struct FaultRecord {
  std::uint32_t greatest = 0;  ///< Of the faults that were met.
  /// The first that was met of the checks that carry a value, and that value.
  std::uint32_t first_with_value = 0;
  std::int64_t value = 0;
};

/// In the message of a check with a value, `{}` is the value's place, and `{{` and `}}` are braces. This doubles those
/// of a text that is to stand in one as it is.
std::string escape_braces(std::string_view text);
bool has_place_for_value(std::string_view message);

/// For a record in which a fault was met.
std::string describe_fault(const FaultRecord& record, std::span<const std::string> messages);

}  // namespace lanecast
