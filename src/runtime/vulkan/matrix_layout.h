#pragma once

#include "runtime/backend.h"

namespace lanecast::runtime::vulkan {

/// Checks `Target::known_matrix_layout` by running a kernel on a queue that nothing else is using.
bool has_known_matrix_layout(Queue& queue, const DeviceRecord& record);

}  // namespace lanecast::runtime::vulkan
