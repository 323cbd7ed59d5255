#include "runtime/vulkan/api.h"

#include <fmt/core.h>

#include <string>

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

VkInstance create_instance() {
  if (volkInitialize() != VK_SUCCESS) throw DriverError("no loader (libvulkan1 on Debian): cannot open libvulkan.so.1");
  if (volkGetInstanceVersion() < VK_API_VERSION_1_1) throw DriverError("the loader is older than Vulkan 1.1");

  auto application = blank<VkApplicationInfo>(VK_STRUCTURE_TYPE_APPLICATION_INFO);
  application.pEngineName = "Lanecast";
  application.apiVersion = kApiVersion;
  auto info = blank<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
  info.pApplicationInfo = &application;

  VkInstance instance = VK_NULL_HANDLE;
  const VkResult result = vkCreateInstance(&info, nullptr, &instance);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) throw DriverError("no driver is installed");
  check(result, "vkCreateInstance");
  volkLoadInstanceOnly(instance);
  return instance;
}

}  // namespace

VkInstance instance() {
  static const VkInstance shared = create_instance();
  return shared;
}

void check(VkResult result, std::string_view function) {
  if (result < 0) throw DriverError(fmt::format("{} gave {}", function, result_name(result)));
}

}  // namespace lanecast::runtime::vulkan
