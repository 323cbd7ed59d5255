#pragma once

// Valid code that some driver compiles wrongly. docs/drivers.md shows each, and what the driver gets instead.

#include <cstdint>
#include <string_view>
#include <vector>

#include "support/target.h"

namespace lanecast {

enum class DriverFault : std::uint8_t {
  NarrowArithmetic,
  NarrowBitCounts,
  NarrowTables,
  Int64Vectors,
  LostNegations,
  SwappedDifferences,
  NanMagnitudes,
  Bf16Choices,
  MaskLanes,
  Complements,
  DistantIndices,
  WideRoutines,
  ScaledExtensions,
  ZeroProducts,
  ConvertedMasks,
  RoughF64Division,
  TruncatedIntegers,
  LooseFunctions,
  UniformLoads,
};

/// Bundles store these names.
std::string_view name_of(DriverFault fault);

/// Those that some driver of this API has.
std::vector<DriverFault> possible_faults(CodeFormat format);

DriverFaults nvidia_faults(CodeFormat format);

/// NVIDIA's OpenCL adds a few bytes to a kernel's local memory, and counts them against the limit that it reports.
constexpr std::int64_t kNvidiaReservedSharedBytes = 128;

/// `Quirks::loop_iteration_limit` under this version of Mesa. 26.2 is the oldest that is known to have none.
constexpr std::int64_t llvmpipe_loop_limit(int major, int minor) { return major * 100 + minor < 2602 ? 65535 : 0; }

}  // namespace lanecast
