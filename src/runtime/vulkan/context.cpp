#include "runtime/vulkan/context.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <string>
#include <vector>

#include "lanecast/vulkan.h"
#include "runtime/log.h"
#include "support/ascii.h"
#include "support/fail.h"
#include "support/platform/process.h"

namespace lanecast::runtime::vulkan {
namespace {

float queue_priority() {
  const std::string text = environment_variable("LANECAST_VK_QUEUE_PRIORITY");
  float priority = 1;
  if (text.empty()) return priority;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), priority);
  if (error != std::errc() || end != text.data() + text.size() || !(priority >= 0 && priority <= 1)) {
    fail(ErrorKind::Usage, "LANECAST_VK_QUEUE_PRIORITY is '{}', but must be a number from 0 to 1, such as 0.5", text);
  }
  return priority;
}

bool wants_low_global_priority() {
  const std::string text = environment_variable("LANECAST_VK_GLOBAL_PRIORITY");
  if (!text.empty() && lowered(text) != "low") {
    fail(ErrorKind::Usage, "LANECAST_VK_GLOBAL_PRIORITY is '{}', but must be 'low', or unset for the system's default",
         text);
  }
  return !text.empty();
}

const char* global_priority_extension(const PhysicalDevice& device) {
  for (const char* name : {VK_KHR_GLOBAL_PRIORITY_EXTENSION_NAME, VK_EXT_GLOBAL_PRIORITY_EXTENSION_NAME}) {
    if (device.has(name)) return name;
  }
  return nullptr;
}

}  // namespace

Context::Context(VkPhysicalDevice handle, const DeviceRecord& device_record)
    : record(device_record), physical(instance(), handle), family(record.queue_family.value()) {
  Requirements needs = requirements_of(record.target, physical);
  const float priority = queue_priority();
  const std::array priorities = {priority, priority};
  auto queue_info = blank<VkDeviceQueueCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO);
  queue_info.queueFamilyIndex = family;
  queue_info.queueCount = std::min<std::uint32_t>(priorities.size(), physical.families[family].queueCount);
  queue_info.pQueuePriorities = priorities.data();

  auto global =
      blank<VkDeviceQueueGlobalPriorityCreateInfoEXT>(VK_STRUCTURE_TYPE_DEVICE_QUEUE_GLOBAL_PRIORITY_CREATE_INFO_EXT);
  global.globalPriority = VK_QUEUE_GLOBAL_PRIORITY_LOW_EXT;
  if (wants_low_global_priority()) {
    if (const char* extension = global_priority_extension(physical)) {
      needs.extensions.emplace(extension);
      chain(queue_info, global);
    } else {
      log(LogLevel::Warning,
          fmt::format("LANECAST_VK_GLOBAL_PRIORITY has no effect: {} has no global priorities", record.label()));
    }
  }

  std::vector<const char*> extensions;
  for (const std::string& extension : needs.extensions) extensions.push_back(extension.c_str());
  PhysicalDevice::link(needs.features, needs.extensions);
  auto info = blank<VkDeviceCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO);
  info.pNext = &needs.features.core;
  info.queueCreateInfoCount = 1;
  info.pQueueCreateInfos = &queue_info;
  info.enabledExtensionCount = static_cast<std::uint32_t>(extensions.size());
  info.ppEnabledExtensionNames = extensions.data();
  check(vkCreateDevice(handle, &info, nullptr, &device), "vkCreateDevice");
  vk = functions_of(device);
  vk.vkGetDeviceQueue(device, family, 0, &queue);
  if (queue_info.queueCount > 1) vk.vkGetDeviceQueue(device, family, 1, &side_queue);
}

Context::Context(const lanecast::vulkan::ExistingDevice& existing, const DeviceRecord& device_record)
    : record(device_record),
      physical(enabled_part_of(existing)),
      family(existing.queue_family),
      device(existing.device),
      queue(existing.queue),
      queue_mutex(existing.queue_mutex),
      is_adopted(true) {
  vk = functions_of(device);
}

Context::~Context() {
  if (!is_adopted) vk.vkDestroyDevice(device, nullptr);
}

VkBufferUsageFlags Context::buffer_usage() const {
  return VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
         (record.target.buffer_addresses ? VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT : 0);
}

VkDeviceAddress Context::address_of(VkBuffer buffer) const {
  if (!record.target.buffer_addresses) return 0;
  auto info = blank<VkBufferDeviceAddressInfo>(VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO);
  info.buffer = buffer;
  // An application may have enabled it as a part of Vulkan 1.2.
  return (vk.vkGetBufferDeviceAddressKHR ? vk.vkGetBufferDeviceAddressKHR : vk.vkGetBufferDeviceAddress)(device, &info);
}

}  // namespace lanecast::runtime::vulkan
