#pragma once

// Arguments that do not lie as a kernel declares them, and for which code is made that takes them as they do lie.

#include <compare>
#include <cstdint>
#include <vector>

#include "lanecast/scalar_type.h"

namespace lanecast::detail {

/// The code takes the tensor as part of a flat buffer, and after its own sizes gets one more: the 16-byte blocks
/// before the tensor's first. With a dynamic pitch, it then gets that too. For an output, it takes the same buffer
/// as one more input, or as the input that it updates.
struct Placement {
  static constexpr std::int64_t kDense = 0;
  static constexpr std::int64_t kDynamicPitch = -1;

  bool is_output = false;
  int parameter = 0;
  /// The tensor's. For a scalar parameter, which is then read from the device, it may differ from the declared one.
  ScalarType type = ScalarType::F32;
  /// The elements before the tensor in its first block. They are static, so that loads can still be vectors.
  int lead = 0;
  std::int64_t pitch = kDense;  ///< In elements.
  int updated_input = -1;       ///< For an output: an input of its shape that is the same elements.

  auto operator<=>(const Placement&) const = default;  // NOLINT(modernize-use-nullptr): it takes the 0 in here for one.
};

using Placements = std::vector<Placement>;

}  // namespace lanecast::detail
