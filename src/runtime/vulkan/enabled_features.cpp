// What an application has enabled on its own device, in the form in which Lanecast reads a physical one.

#include <algorithm>

#include "lanecast/vulkan.h"
#include "runtime/vulkan/context.h"

namespace lanecast::runtime::vulkan {
namespace {

/// Those of a version's promoted extensions that Lanecast asks about.
void add_promoted(std::uint32_t version, Extensions& names) {
  if (version >= VK_API_VERSION_1_2) {
    names.insert({VK_KHR_8BIT_STORAGE_EXTENSION_NAME, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME,
                  VK_KHR_BUFFER_DEVICE_ADDRESS_EXTENSION_NAME, VK_KHR_SHADER_ATOMIC_INT64_EXTENSION_NAME,
                  VK_KHR_SHADER_SUBGROUP_EXTENDED_TYPES_EXTENSION_NAME, VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME,
                  VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME});
  }
  if (version >= VK_API_VERSION_1_3) names.insert(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);
}

template <typename Structure>
const Structure* find_link(const void* chain_start, VkStructureType type) {
  const auto* link = static_cast<const VkBaseInStructure*>(chain_start);
  while (link != nullptr && link->sType != type) link = link->pNext;
  return reinterpret_cast<const Structure*>(link);
}

/// Takes the structures that came with extensions.
void copy_links(const VkPhysicalDeviceFeatures2& enabled, Features& features) {
  const auto copy = [&]<typename Structure>(Structure& own) {
    if (const auto* given = own.sType != 0 ? find_link<Structure>(enabled.pNext, own.sType) : nullptr) own = *given;
  };
  features.core.features = enabled.features;
  copy(features.storage16);
  copy(features.storage8);
  copy(features.float16_int8);
  copy(features.addresses);
  copy(features.atomic_int64);
  copy(features.atomic_float);
  copy(features.subgroup_control);
  copy(features.subgroup_types);
  copy(features.memory_model);
  copy(features.matrices);
  copy(features.bfloat16);
  copy(features.float_controls2);
}

/// Takes the structures that gather a version's features.
void copy_versions(const VkPhysicalDeviceFeatures2& enabled, Features& features) {
  if (const auto* v11 = find_link<VkPhysicalDeviceVulkan11Features>(
          enabled.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES)) {
    features.storage16.storageBuffer16BitAccess = v11->storageBuffer16BitAccess;
  }
  if (const auto* v12 = find_link<VkPhysicalDeviceVulkan12Features>(
          enabled.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES)) {
    features.storage8.storageBuffer8BitAccess = v12->storageBuffer8BitAccess;
    features.float16_int8.shaderFloat16 = v12->shaderFloat16;
    features.float16_int8.shaderInt8 = v12->shaderInt8;
    features.addresses.bufferDeviceAddress = v12->bufferDeviceAddress;
    features.atomic_int64.shaderBufferInt64Atomics = v12->shaderBufferInt64Atomics;
    features.atomic_int64.shaderSharedInt64Atomics = v12->shaderSharedInt64Atomics;
    features.subgroup_types.shaderSubgroupExtendedTypes = v12->shaderSubgroupExtendedTypes;
    features.memory_model.vulkanMemoryModel = v12->vulkanMemoryModel;
    features.memory_model.vulkanMemoryModelDeviceScope = v12->vulkanMemoryModelDeviceScope;
  }
  if (const auto* v13 = find_link<VkPhysicalDeviceVulkan13Features>(
          enabled.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES)) {
    features.subgroup_control.subgroupSizeControl = v13->subgroupSizeControl;
    features.subgroup_control.computeFullSubgroups = v13->computeFullSubgroups;
  }
}

}  // namespace

PhysicalDevice enabled_part_of(const lanecast::vulkan::ExistingDevice& existing) {
  instance();  // Loads the loader's functions, which serve any instance.
  PhysicalDevice device(existing.instance, existing.physical_device);
  std::uint32_t& version = device.properties.core.apiVersion;
  version = std::min(version, existing.api_version);
  device.extensions = {existing.extensions.begin(), existing.extensions.end()};
  add_promoted(version, device.extensions);

  device.features = {};
  PhysicalDevice::link(device.features, device.extensions);
  if (existing.features != nullptr) {
    copy_links(*existing.features, device.features);
    copy_versions(*existing.features, device.features);
  }
  if (!device.features.matrices.cooperativeMatrix) device.matrices.clear();
  if (!device.has(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME)) device.properties.float_controls = {};
  if (!device.has(VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME)) device.properties.host_memory = {};
  return device;
}

}  // namespace lanecast::runtime::vulkan
