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
  ZeroProducts,
  ConvertedMasks,
  RoughF64Division,
  TruncatedIntegers,
};

/// Bundles store these names.
std::string_view name_of(DriverFault fault);

/// Those that some driver of this API has.
std::vector<DriverFault> possible_faults(CodeFormat format);

DriverFaults nvidia_faults(CodeFormat format);

}  // namespace lanecast
