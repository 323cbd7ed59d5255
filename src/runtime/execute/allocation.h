#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "runtime/backend.h"
#include "runtime/execute/outcomes.h"

namespace lanecast::runtime {

class Device;

/// What the views of one piece of memory share.
struct Allocation {
  Allocation(std::shared_ptr<Device> its_device, std::unique_ptr<Memory> its_memory, std::int64_t its_bytes);
  ~Allocation();
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;

  std::shared_ptr<const void> owner;  ///< Of the caller's memory, if it uses any.
  std::shared_ptr<Device> device;
  std::unique_ptr<Memory> memory;
  std::int64_t bytes;
  /// The caller's memory that it is a copy of, to which changes are written back.
  std::span<std::byte> original;

  // The engine's mutex guards these.
  Provenance provenance;
  Tick last_write = 0;
  /// An application has its handle, and may have used it at any point of the queue.
  bool is_shared = false;
};

}  // namespace lanecast::runtime
