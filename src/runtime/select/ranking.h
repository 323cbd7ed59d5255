#pragma once

// The order of devices, as pure functions over plain records.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/select/record.h"

namespace lanecast::runtime {

/// Best first, and those that are left out last. Finds the entries that are one card, and sets `index` and `card`.
/// The result does not depend on the order given.
std::vector<DeviceRecord> rank_devices(std::vector<DeviceRecord> devices);

/// The rule that puts `better` before `worse`, as a clause: "discrete ranks above cpu".
std::string why_ranked_above(const DeviceRecord& better, const DeviceRecord& worse);

/// The first compute-only family, or else the first with compute.
std::optional<int> choose_queue_family(std::span<const QueueFamily> families);

}  // namespace lanecast::runtime
