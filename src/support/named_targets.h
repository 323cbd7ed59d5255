#pragma once

// Targets that need no device. They are named "FAMILY-opencl" and "FAMILY-vulkan". A family of GPUs on which OpenCL
// can do less has only the second.

#include <string>
#include <string_view>
#include <vector>

#include "support/target.h"

namespace lanecast {

struct NamedTarget {
  Target target;
  std::string description;
};

std::vector<NamedTarget> named_targets();

/// Takes a whole name. Throws an `ErrorKind::Usage` that lists the names.
Target named_target(std::string_view name);
Target named_target(std::string_view family, CodeFormat format);

/// "opencl" or "vulkan".
std::string_view api_name(CodeFormat format);

}  // namespace lanecast
