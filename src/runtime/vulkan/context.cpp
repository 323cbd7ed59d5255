#include "runtime/vulkan/context.h"

#include <charconv>
#include <string>
#include <vector>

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
    : record(device_record), physical(handle), family(record.queue_family.value()) {
  Requirements needs = requirements_of(record.target, physical);
  const float priority = queue_priority();
  auto queue_info = blank<VkDeviceQueueCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO);
  queue_info.queueFamilyIndex = family;
  queue_info.queueCount = 1;
  queue_info.pQueuePriorities = &priority;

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
  volkLoadDeviceTable(&vk, device);
  vk.vkGetDeviceQueue(device, family, 0, &queue);
}

Context::~Context() { vk.vkDestroyDevice(device, nullptr); }

}  // namespace lanecast::runtime::vulkan
