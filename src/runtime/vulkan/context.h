#pragma once

#include <memory>
#include <mutex>
#include <string_view>
#include <utility>

#include "runtime/vulkan/api.h"
#include "runtime/vulkan/physical_device.h"

namespace lanecast::vulkan {
struct ExistingDevice;
}

namespace lanecast::runtime::vulkan {

/// An object of a device, destroyed with this.
template <typename Handle>
class Owned {
 public:
  using Destroy = void(VKAPI_PTR*)(VkDevice, Handle, const VkAllocationCallbacks*);

  Owned() = default;
  Owned(VkDevice device, Handle handle, Destroy destroy) : device_(device), handle_(handle), destroy_(destroy) {}
  Owned(Owned&& other) noexcept { *this = std::move(other); }
  Owned& operator=(Owned&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(handle_, other.handle_);
    std::swap(destroy_, other.destroy_);
    return *this;
  }
  ~Owned() {
    if (destroy_) destroy_(device_, handle_, nullptr);
  }

  Handle get() const { return handle_; }
  explicit operator bool() const { return destroy_ != nullptr; }

 private:
  VkDevice device_ = VK_NULL_HANDLE;
  Handle handle_ = VK_NULL_HANDLE;
  Destroy destroy_ = nullptr;
};

/// A logical device with the features that the record's target promises.
struct Context {
  /// Throws `ErrorKind::Usage` if a variable that sets the queue's priority is malformed.
  Context(VkPhysicalDevice handle, const DeviceRecord& device_record);
  /// An application's, which stays its own.
  Context(const lanecast::vulkan::ExistingDevice& existing, const DeviceRecord& device_record);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  template <typename Info, typename Handle>
  Owned<Handle> create(std::string_view name,
                       VkResult(VKAPI_PTR* make)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
                       const Info& info, typename Owned<Handle>::Destroy destroy) const {
    Handle handle = VK_NULL_HANDLE;
    check(make(device, &info, nullptr, &handle), name);
    return {device, handle, destroy};
  }

  /// What every buffer must allow.
  VkBufferUsageFlags buffer_usage() const;
  /// 0 unless kernels take addresses.
  VkDeviceAddress address_of(VkBuffer buffer) const;
  /// Hold it to use a queue.
  std::unique_lock<std::mutex> lock_queues() const {
    return queue_mutex ? std::unique_lock(*queue_mutex) : std::unique_lock<std::mutex>();
  }

  const DeviceRecord& record;
  PhysicalDevice physical;
  std::uint32_t family;
  VkDevice device = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;
  VkQueue side_queue = VK_NULL_HANDLE;  ///< A second one of the family, if it has one.
  std::mutex* queue_mutex = nullptr;
  bool is_adopted = false;
  DeviceFunctions vk{};
};

std::unique_ptr<Queue> open_queue(std::unique_ptr<const Context> context);

/// The application's physical device, as if it had only what was enabled.
PhysicalDevice enabled_part_of(const lanecast::vulkan::ExistingDevice& existing);
/// The record through which to open an application's device. `existing` must last until then.
DeviceRecord read_adopted_record(const lanecast::vulkan::ExistingDevice& existing);

}  // namespace lanecast::runtime::vulkan
