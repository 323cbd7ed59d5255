#pragma once

// All that the runtime-only library has: devices, tensors, and kernels that come from bundles.

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "lanecast/device.h"
#include "lanecast/error.h"
#include "lanecast/interrupt.h"
#include "lanecast/kernel.h"
#include "lanecast/tensor.h"

namespace lanecast {

/// A call picks the variant that its device supports and its arguments fit. `name` is for messages.
LANECAST_API Program load_bundle(std::span<const std::byte> bytes, std::string_view name = "<bundle>");

/// As `load_bundle`, from a file.
LANECAST_API Program load_bundle_file(const std::string& path);

}  // namespace lanecast
