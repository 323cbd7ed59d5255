#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/backend.h"
#include "runtime/execute/timeline.h"

namespace lanecast::runtime {

/// Copies between the caller's memory and a device's, in pieces through pinned slots, each filled or emptied by a
/// thread of its own, since one core copies far more slowly than the bus.
class Transfers {
 public:
  Transfers(Queue& queue, Stream& stream) : queue_(queue), stream_(stream) {}

  /// May return before the device has the data.
  void upload(std::span<const std::byte> data, Memory& memory, std::int64_t offset);
  void download(std::span<std::byte> data, Memory& memory, std::int64_t offset);

 private:
  static constexpr int kSlots = 8;

  struct Slot {
    std::unique_ptr<Memory> pinned;
    Mark last_copy = 0;
  };

  template <typename Byte, typename Action>
  void for_each_piece(std::span<Byte> data, Action action);

  Queue& queue_;
  Stream& stream_;
  std::array<Slot, kSlots> slots_;
  int next_slot_ = 0;
};

/// Pinned memory for whole transfers that the host does not wait for. Pinning is slow, so it is used again.
class PinnedPool {
 public:
  PinnedPool(Queue& queue, const Timeline& timeline) : queue_(queue), timeline_(timeline) {}

  /// Memory that no command is using.
  std::unique_ptr<Memory> take(std::int64_t bytes);
  /// Commands may use it until its `last_use`.
  void give(std::unique_ptr<Memory> memory);
  /// Whether the device is so far behind that the caller should wait for it.
  bool is_full() const;

 private:
  Queue& queue_;
  const Timeline& timeline_;
  std::vector<std::unique_ptr<Memory>> kept_;  ///< Oldest first.
  std::int64_t kept_bytes_ = 0;
};

}  // namespace lanecast::runtime
