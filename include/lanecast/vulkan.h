#pragma once

// Lanecast on an application's own Vulkan device and buffers. This header needs Vulkan's; the library does not.

#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <mutex>
#include <optional>
#include <span>

#include "lanecast/tensor.h"

namespace lanecast::vulkan {

/// Vulkan cannot say what a device was made with, so the application does. Lanecast uses nothing else.
struct ExistingDevice {
  VkInstance instance = VK_NULL_HANDLE;
  std::uint32_t api_version = VK_API_VERSION_1_1;  ///< The instance's `VkApplicationInfo::apiVersion`.
  VkPhysicalDevice physical_device = VK_NULL_HANDLE;
  VkDevice device = VK_NULL_HANDLE;
  std::uint32_t queue_family = 0;  ///< One with compute.
  VkQueue queue = VK_NULL_HANDLE;
  /// The enabled extensions, and the enabled features with their `pNext` chain. Only `adopt` reads them.
  std::span<const char* const> extensions = {};
  const VkPhysicalDeviceFeatures2* features = nullptr;
  /// Lanecast holds it while it uses the queue. It may be null if no other thread submits meanwhile.
  std::mutex* queue_mutex = nullptr;
};

/// Drop the device, and every tensor and kernel that has been on it, before you destroy the `VkDevice`.
LANECAST_API Device adopt(const ExistingDevice& existing);

/// Where a tensor's elements lie.
struct Buffer {
  VkBuffer buffer = VK_NULL_HANDLE;
  /// As it was made. It needs storage and both transfers, and a device address if that feature is enabled.
  VkDeviceSize size = 0;
  VkBufferUsageFlags usage = 0;
  std::int64_t offset = 0;
  std::int64_t row_pitch = 0;  ///< In bytes, from one index of the first axis to the next. 0 is dense.
};

/// A tensor in a buffer that the queue's family may use. Keep the buffer until the tensor's calls have ended.
LANECAST_API Tensor wrap(const Device& device, const Buffer& buffer, ScalarType type, Shape shape);
/// The buffer may hold other tensors too. Keep the tensor until your commands on it have ended.
LANECAST_API Buffer buffer_of(const Tensor& tensor);

/// Makes the device's later work wait for a semaphore, with a value if it is a timeline. The host does not wait.
LANECAST_API void wait_for(const Device& device, VkSemaphore semaphore, std::optional<std::uint64_t> value = {});
/// Submits the device's work so far, to signal the semaphore when it ends.
LANECAST_API void signal(const Device& device, VkSemaphore semaphore, std::optional<std::uint64_t> value = {});

}  // namespace lanecast::vulkan
