#pragma once

// Memory and semaphores that Lanecast shares with another API or process on the same card, such as CUDA. The other
// side imports them as Vulkan's opaque file descriptors. An OpenCL device can only import, so it needs a Vulkan driver
// for its card too.

#include <cstdint>
#include <memory>

#include "lanecast/kernel.h"

namespace lanecast {

namespace detail {
struct ExternalMemoryState;
struct ExternalSemaphoreState;
}  // namespace detail

/// A handle to an allocation of the driver's. Dropping the last handle and tensor waits for the device.
class LANECAST_API ExternalMemory {
 public:
  /// With arbitrary contents. Throws an `ErrorKind::Device` if the driver cannot share memory, or has too little.
  ExternalMemory(const Device& device, std::int64_t bytes);

  /// The size to import, which is at least what was asked for. It is no dedicated allocation.
  std::int64_t allocated_bytes() const;
  /// A new descriptor, which the caller or the importer closes.
  int export_descriptor() const;

  /// A dense tensor in it, for use between `acquire` and `release`. If the offset is a multiple of 16, a call that
  /// writes the tensor may also change the bytes after it, up to the next multiple.
  Tensor tensor(ScalarType type, Shape shape, std::int64_t offset = 0) const;

 private:
  friend struct detail::Access;
  std::shared_ptr<const detail::ExternalMemoryState> state_;
};

/// A handle to a binary semaphore: each signal has one wait, which is asked for after it. The host never waits.
class LANECAST_API ExternalSemaphore {
 public:
  explicit ExternalSemaphore(const Device& device);

  /// A new descriptor, which the caller or the importer closes.
  int export_descriptor() const;

  /// Makes the device's later work wait for the other side's signal, and takes these memories from that side.
  void acquire(List<ExternalMemory> memories) const;
  /// Hands them back, and submits the work so far, to signal when it ends.
  void release(List<ExternalMemory> memories) const;

 private:
  std::shared_ptr<const detail::ExternalSemaphoreState> state_;
};

/// For results that Lanecast will not read itself: throws as `Device::wait` does, but waits only if an unfinished call
/// can have a fault, as one does that takes subscripts from its data.
LANECAST_API void check_faults(const Device& device);

}  // namespace lanecast
