#include "support/driver_faults.h"

#include <algorithm>
#include <optional>

namespace lanecast {
namespace {

struct KnownFault {
  DriverFault fault;
  std::string_view name;
  std::optional<CodeFormat> only_under = {};
};

constexpr KnownFault kKnownFaults[] = {
    {DriverFault::NarrowArithmetic, "narrow arithmetic"},
    {DriverFault::NarrowBitCounts, "narrow bit counts"},
    {DriverFault::NarrowTables, "narrow tables"},
    {DriverFault::Int64Vectors, "i64 vectors"},
    {DriverFault::LostNegations, "lost negations"},
    {DriverFault::SwappedDifferences, "swapped differences"},
    {DriverFault::NanMagnitudes, "NaN magnitudes"},
    {DriverFault::Bf16Choices, "bf16 choices"},
    {DriverFault::MaskLanes, "mask lanes", CodeFormat::OpenClC},
    {DriverFault::Complements, "complements", CodeFormat::OpenClC},
    {DriverFault::DistantIndices, "distant indices", CodeFormat::OpenClC},
    {DriverFault::WideRoutines, "wide routines", CodeFormat::SpirV},
    {DriverFault::ScaledExtensions, "scaled extensions", CodeFormat::SpirV},
    {DriverFault::ZeroProducts, "zero products"},
    {DriverFault::ConvertedMasks, "converted masks", CodeFormat::OpenClC},
    {DriverFault::RoughF64Division, "rough f64 division", CodeFormat::SpirV},
    {DriverFault::TruncatedIntegers, "truncated integers", CodeFormat::SpirV},
    {DriverFault::LooseFunctions, "loose functions", CodeFormat::SpirV},
    {DriverFault::UniformLoads, "uniform loads", CodeFormat::SpirV},
};

}  // namespace

std::string_view name_of(DriverFault fault) { return std::ranges::find(kKnownFaults, fault, &KnownFault::fault)->name; }

std::vector<DriverFault> possible_faults(CodeFormat format) {
  std::vector<DriverFault> faults;
  for (const KnownFault& known : kKnownFaults) {
    if (known.only_under.value_or(format) == format) faults.push_back(known.fault);
  }
  return faults;
}

DriverFaults nvidia_faults(CodeFormat format) {
  using enum DriverFault;
  DriverFaults faults = {NarrowArithmetic, NarrowBitCounts,    NarrowTables,  Int64Vectors,
                         LostNegations,    SwappedDifferences, NanMagnitudes, Bf16Choices};
  faults.add(format == CodeFormat::OpenClC ? DriverFaults{MaskLanes, Complements, DistantIndices}
                                           : DriverFaults{WideRoutines, ScaledExtensions});
  return faults;
}

}  // namespace lanecast
