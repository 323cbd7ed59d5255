#pragma once

// Runs a program with capabilities switched off, and helps to write it.

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <vector>

#include "common/errors.h"
#include "harness/harness.h"

namespace lanecast::emulation_test {

using enum ScalarType;

inline const harness::Options kMinimal = {.family = "minimal"};

/// A CPU driver then runs the code that a GPU would get.
inline const harness::Options kAsGpu = {.adjust = [](Target& target) { target.cpu = false; }};

/// Narrow and 64-bit values, but none of them narrow in memory.
inline const harness::Options kWithoutStorage = {.adjust = [](Target& target) {
  target.storage8 = target.storage16 = false;
  target.int64_atomics = target.shared_int64_atomics = target.float32_atomic_add = false;
}};

inline std::string type_name(ScalarType type, int lanes = 1) { return to_string(ir::Type{type, lanes}); }

/// Bits that differ in every byte, the same on every run.
inline std::vector<std::uint64_t> scrambled(std::size_t count, std::uint64_t seed = 1) {
  std::vector<std::uint64_t> values;
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::uint64_t mixed = (i + seed * 977) * 0x9e3779b97f4a7c15;
    values.push_back(mixed ^ (mixed >> 29));
  }
  return values;
}

}  // namespace lanecast::emulation_test
