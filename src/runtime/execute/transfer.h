#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/backend.h"

namespace lanecast::runtime {

/// Copies between the caller's memory and a device's: directly on a CPU device, and otherwise in pieces through the
/// staging slots, each filled or emptied by a thread of its own, since one core copies far more slowly than the bus.
class Transfers {
 public:
  explicit Transfers(Queue& queue) : queue_(queue) {}

  /// May return before the device has the data.
  void upload(std::span<const std::byte> data, Memory& memory, std::int64_t offset);
  void download(std::span<std::byte> data, Memory& memory, std::int64_t offset);

 private:
  Queue& queue_;
  int next_slot_ = 0;
};

}  // namespace lanecast::runtime
