#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "runtime/vulkan/api.h"
#include "runtime/vulkan/physical_device.h"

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

/// A logical device with one queue, and with just the features that the record's target promises.
struct Context {
  /// Throws `ErrorKind::Usage` if a variable that sets the queue's priority is malformed.
  Context(VkPhysicalDevice handle, const DeviceRecord& device_record);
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

  const DeviceRecord& record;
  PhysicalDevice physical;
  std::uint32_t family;
  VkDevice device = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;
  VolkDeviceTable vk{};
};

std::unique_ptr<Queue> open_queue(VkPhysicalDevice handle, const DeviceRecord& record);

}  // namespace lanecast::runtime::vulkan
