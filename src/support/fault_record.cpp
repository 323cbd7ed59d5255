#include "support/fault_record.h"

#include <algorithm>
#include <string_view>

#include "support/fail.h"
#include "support/plan.h"

namespace lanecast {

static_assert(sizeof(FaultRecord) == kBufferAlignment);

std::string describe_fault(const FaultRecord& record, std::span<const std::string> messages) {
  constexpr std::string_view kPlace = "{}";
  if (const std::uint32_t last = std::max(record.greatest, record.first_with_value); last > messages.size()) {
    return fmt::format("a kernel reported fault {}, which its plan does not list", last);
  }
  const std::string& greatest = messages[record.greatest - 1];
  if (record.first_with_value == 0 || greatest.find(kPlace) == std::string::npos) return greatest;
  // The record has room for one value, so among such faults the first stands for the greatest.
  std::string message = messages[record.first_with_value - 1];
  const std::size_t place = message.rfind(kPlace);
  return place == std::string::npos ? message : message.replace(place, kPlace.size(), std::to_string(record.value));
}

}  // namespace lanecast
