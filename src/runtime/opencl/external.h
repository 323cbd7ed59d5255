#pragma once

// Memory and semaphores that come in as opaque file descriptors, which these functions consume. Each `queue` is one
// that `open_queue` gave. They throw `DriverError` if the device lacks the extensions.

#include <cstdint>
#include <memory>
#include <span>

#include "runtime/opencl/api.h"

namespace lanecast::runtime::opencl {

std::unique_ptr<Memory> import_memory(Queue& queue, int descriptor, std::int64_t bytes);

class ImportedSemaphore {
 public:
  ImportedSemaphore(Queue& queue, int descriptor);

  /// Waits for it, and takes the imported memories from the other side.
  void acquire(Queue& queue, std::span<const Memory* const> memories) const;
  /// Gives them back, and signals.
  void release(Queue& queue, std::span<const Memory* const> memories) const;

 private:
  decltype(&clEnqueueWaitSemaphoresKHR) wait_;
  decltype(&clEnqueueSignalSemaphoresKHR) signal_;
  decltype(&clEnqueueAcquireExternalMemObjectsKHR) acquire_;
  decltype(&clEnqueueReleaseExternalMemObjectsKHR) release_;
  std::shared_ptr<std::remove_pointer_t<cl_semaphore_khr>> handle_;
};

}  // namespace lanecast::runtime::opencl
