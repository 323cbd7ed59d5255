#pragma once

// What NVIDIA's OpenCL driver does beyond the specification.

#include "runtime/opencl/api.h"
#include "runtime/select/record.h"

namespace lanecast::runtime::opencl {

/// Adds what the driver is known to do on this architecture (90 is sm_90).
void add_nvidia_quirks(Target& target, int architecture);

/// Runs a small kernel that leans on the record's quirks, and takes away those that fail. The verdict is cached.
Target without_failed_quirks(const Context& context, const DeviceRecord& record);

}  // namespace lanecast::runtime::opencl
