#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace lanecast {

/// The bytes of a call's fault buffer, all 0 beforehand. Numbers count `Plan::faults` from 1.
struct FaultRecord {
  std::uint32_t greatest = 0;  ///< Of the faults that were met.
  /// The first that was met of the checks that carry a value, and that value.
  std::uint32_t first_with_value = 0;
  std::int64_t value = 0;
};

/// For a record in which a fault was met. A value takes the place of the last `{}` in its message.
std::string describe_fault(const FaultRecord& record, std::span<const std::string> messages);

}  // namespace lanecast
