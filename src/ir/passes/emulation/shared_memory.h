#pragma once

#include <algorithm>
#include <cstdint>

#include "ir/module.h"
#include "support/target.h"

namespace lanecast::ir {

inline std::int64_t shared_bytes_used(const Kernel& kernel) {
  std::int64_t bytes = 0;
  for (const Buffer* buffer : kernel.locals) {
    if (buffer->space == Space::Shared) bytes += round_up(buffer->elements * (bit_width(buffer->element) / 8), 4);
  }
  return bytes;
}

inline std::int64_t shared_bytes_allowed(const Target& target) {
  return std::max(target.shared_bytes, target.quirks.static_shared_bytes);
}

}  // namespace lanecast::ir
