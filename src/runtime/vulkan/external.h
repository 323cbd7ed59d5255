#pragma once

// Memory and semaphores that leave as opaque file descriptors. Each `queue` is one that `open_queue` gave.

#include <memory>
#include <span>

#include "runtime/vulkan/allocator.h"

namespace lanecast::runtime::vulkan {

/// These throw `DriverError` if the device lacks the extension or the memory.
std::shared_ptr<const Block> make_exportable_block(Queue& queue, std::int64_t bytes);
Owned<VkSemaphore> make_exportable_semaphore(Queue& queue);

int export_descriptor(Queue& queue, const Block& block);
int export_descriptor(Queue& queue, VkSemaphore semaphore);

/// Waits for the semaphore, and takes the buffers from the external queue family.
void acquire(Queue& queue, VkSemaphore semaphore, std::span<const Memory* const> memories);
/// Gives them to it, and signals.
void release(Queue& queue, VkSemaphore semaphore, std::span<const Memory* const> memories);

}  // namespace lanecast::runtime::vulkan
