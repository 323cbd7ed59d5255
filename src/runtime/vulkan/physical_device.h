#pragma once

// All that Lanecast asks of a physical device.

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/vulkan/api.h"

namespace lanecast::runtime::vulkan {

using Extensions = std::set<std::string, std::less<>>;

/// A structure is all zeros where the device lacks its extension.
struct Features {
  VkPhysicalDeviceFeatures2 core;
  VkPhysicalDevice16BitStorageFeatures storage16;
  VkPhysicalDevice8BitStorageFeatures storage8;
  VkPhysicalDeviceShaderFloat16Int8Features float16_int8;
  VkPhysicalDeviceBufferDeviceAddressFeatures addresses;
  VkPhysicalDeviceShaderAtomicInt64Features atomic_int64;
  VkPhysicalDeviceShaderAtomicFloatFeaturesEXT atomic_float;
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroup_control;
  VkPhysicalDeviceShaderSubgroupExtendedTypesFeatures subgroup_types;
  VkPhysicalDeviceVulkanMemoryModelFeatures memory_model;
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices;
  VkPhysicalDeviceShaderBfloat16FeaturesKHR bfloat16;
  VkPhysicalDeviceShaderFloatControls2FeaturesKHR float_controls2;
};

/// Likewise.
struct Properties {
  VkPhysicalDeviceProperties core;
  VkPhysicalDeviceMemoryProperties memory;
  VkPhysicalDeviceIDProperties id;
  VkPhysicalDeviceSubgroupProperties subgroups;
  VkPhysicalDeviceMaintenance3Properties maintenance3;
  VkPhysicalDeviceMaintenance4Properties maintenance4;
  VkPhysicalDeviceDriverProperties driver;
  VkPhysicalDevicePCIBusInfoPropertiesEXT pci;
  VkPhysicalDeviceFloatControlsProperties float_controls;
  VkPhysicalDeviceSubgroupSizeControlProperties subgroup_control;
  VkPhysicalDeviceExternalMemoryHostPropertiesEXT host_memory;
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia_cores;
  VkPhysicalDeviceShaderCorePropertiesAMD amd_cores;
  VkPhysicalDeviceShaderIntegerDotProductProperties dot_products;
};

struct PhysicalDevice {
  /// Of a device older than Vulkan 1.1, reads only `Properties::core`, the memory and the queue families.
  PhysicalDevice(VkInstance its_instance, VkPhysicalDevice device);

  bool has(std::string_view extension) const { return extensions.contains(extension); }
  /// Links the structures of `wanted` whose extensions are among `available` into a chain that starts at `core`.
  static void link(Features& wanted, const Extensions& available);

  VkPhysicalDevice handle;
  Extensions extensions;
  Features features{};
  Properties properties{};
  std::vector<VkQueueFamilyProperties> families;
  std::vector<VkCooperativeMatrixPropertiesKHR> matrices;
};

/// What generated code may use on the device.
Target read_target(const PhysicalDevice& device);

/// Adds what Vulkan has no query for, and is known of the device's maker and of its driver.
void add_known_traits(const PhysicalDevice& device, Target& target);

/// The extensions and features that code for `target` and the runtime itself need, and no others.
struct Requirements {
  Features features{};
  Extensions extensions;
};
Requirements requirements_of(const Target& target, const PhysicalDevice& device);

/// The size of the largest heap that is local to the device.
std::int64_t local_memory_bytes(const PhysicalDevice& device);

}  // namespace lanecast::runtime::vulkan
