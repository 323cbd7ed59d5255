#include "runtime/vulkan/api.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>

#include "support/platform/library.h"

namespace lanecast::runtime::vulkan {
namespace {

std::string result_name(VkResult result) {
#define LANECAST_NAME(code) \
  case code: return #code
  switch (result) {
    LANECAST_NAME(VK_ERROR_OUT_OF_HOST_MEMORY);
    LANECAST_NAME(VK_ERROR_OUT_OF_DEVICE_MEMORY);
    LANECAST_NAME(VK_ERROR_INITIALIZATION_FAILED);
    LANECAST_NAME(VK_ERROR_DEVICE_LOST);
    LANECAST_NAME(VK_ERROR_MEMORY_MAP_FAILED);
    LANECAST_NAME(VK_ERROR_LAYER_NOT_PRESENT);
    LANECAST_NAME(VK_ERROR_EXTENSION_NOT_PRESENT);
    LANECAST_NAME(VK_ERROR_FEATURE_NOT_PRESENT);
    LANECAST_NAME(VK_ERROR_TOO_MANY_OBJECTS);
    LANECAST_NAME(VK_ERROR_UNKNOWN);
    LANECAST_NAME(VK_ERROR_NOT_PERMITTED_EXT);
    LANECAST_NAME(VK_ERROR_VALIDATION_FAILED_EXT);
    default: return fmt::format("error {}", static_cast<int>(result));
  }
#undef LANECAST_NAME
}

bool loader_has(std::string_view extension) {
  constexpr const char* kName = "vkEnumerateInstanceExtensionProperties";
  const auto list = reinterpret_cast<PFN_vkEnumerateInstanceExtensionProperties>(vkGetInstanceProcAddr(nullptr, kName));
  const auto listed = enumerate<VkExtensionProperties>(kName, [&](auto... items) { return list(nullptr, items...); });
  return std::ranges::any_of(listed,
                             [&](const VkExtensionProperties& each) { return extension == each.extensionName; });
}

VkInstance create_instance() {
  const SharedLibrary loader("libvulkan.so.1");
  if (!loader.failure().empty()) throw DriverError("no loader (libvulkan1 on Debian): " + loader.failure());
  vkGetInstanceProcAddr = reinterpret_cast<PFN_vkGetInstanceProcAddr>(loader.find("vkGetInstanceProcAddr"));
  if (!vkGetInstanceProcAddr || !vkGetInstanceProcAddr(nullptr, "vkEnumerateInstanceVersion")) {
    throw DriverError("the loader is older than Vulkan 1.1");
  }

  auto application = blank<VkApplicationInfo>(VK_STRUCTURE_TYPE_APPLICATION_INFO);
  application.pEngineName = "Lanecast";
  application.apiVersion = kApiVersion;
  auto info = blank<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
  info.pApplicationInfo = &application;
  // The loader hides drivers that are layered over another API, such as MoltenVK, unless it is asked for them.
  const char* const portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
  if (loader_has(portability)) {
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    info.enabledExtensionCount = 1;
    info.ppEnabledExtensionNames = &portability;
  }

  VkInstance instance = VK_NULL_HANDLE;
  const auto create = reinterpret_cast<PFN_vkCreateInstance>(vkGetInstanceProcAddr(nullptr, "vkCreateInstance"));
  const VkResult result = create(&info, nullptr, &instance);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) throw DriverError("no driver is installed");
  check(result, "vkCreateInstance");
#define LANECAST_FIND(name) name = reinterpret_cast<PFN_##name>(vkGetInstanceProcAddr(instance, #name));
  LANECAST_VULKAN_INSTANCE_FUNCTIONS(LANECAST_FIND)
#undef LANECAST_FIND
  return instance;
}

}  // namespace

VkInstance instance() {
  static const VkInstance shared = create_instance();
  return shared;
}

DeviceFunctions functions_of(VkDevice device) {
  DeviceFunctions functions;
#define LANECAST_FIND(name) functions.name = reinterpret_cast<PFN_##name>(vkGetDeviceProcAddr(device, #name));
  LANECAST_VULKAN_DEVICE_FUNCTIONS(LANECAST_FIND)
#undef LANECAST_FIND
  return functions;
}

void check(VkResult result, std::string_view function) {
  if (result < 0) throw DriverError(fmt::format("{} gave {}", function, result_name(result)));
}

}  // namespace lanecast::runtime::vulkan
