#include "runtime/vulkan/physical_device.h"

#include <algorithm>

namespace lanecast::runtime::vulkan {
namespace {

/// Builds a `pNext` chain of the structures whose extensions are present.
template <typename Head>
class Linker {
 public:
  Linker(Head& head, const Extensions& extensions) : head_(head), extensions_(extensions) { head.pNext = nullptr; }

  /// A null `extension` stands for Vulkan 1.1 itself.
  template <typename Link>
  void operator()(Link& link, VkStructureType type, const char* extension) {
    if (extension && !extensions_.contains(std::string_view(extension))) return;
    link.sType = type;
    chain(head_, link);
  }

 private:
  Head& head_;
  const Extensions& extensions_;
};

void read_properties(PhysicalDevice& device) {
  Properties& all = device.properties;
  auto head = blank<VkPhysicalDeviceProperties2>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2);
  Linker add(head, device.extensions);
  add(all.id, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES, nullptr);
  add(all.subgroups, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES, nullptr);
  add(all.maintenance3, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES, nullptr);
  add(all.maintenance4, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES,
      VK_KHR_MAINTENANCE_4_EXTENSION_NAME);
  add(all.driver, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES, VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME);
  add(all.pci, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT, VK_EXT_PCI_BUS_INFO_EXTENSION_NAME);
  add(all.float_controls, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES,
      VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME);
  add(all.subgroup_control, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES,
      VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);
  add(all.host_memory, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT,
      VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME);
  add(all.nvidia_cores, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV,
      VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME);
  add(all.amd_cores, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD,
      VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME);
  add(all.dot_products, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES,
      VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME);
  vkGetPhysicalDeviceProperties2(device.handle, &head);
}

std::vector<VkCooperativeMatrixPropertiesKHR> read_matrices(VkInstance its_instance, VkPhysicalDevice device) {
  constexpr const char* kName = "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR";
  const auto list = reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
      vkGetInstanceProcAddr(its_instance, kName));
  if (!list) return {};
  return enumerate(
      kName, [&](auto... items) { return list(device, items...); },
      blank<VkCooperativeMatrixPropertiesKHR>(VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR));
}

}  // namespace

PhysicalDevice::PhysicalDevice(VkInstance its_instance, VkPhysicalDevice device) : handle(device) {
  vkGetPhysicalDeviceProperties(device, &properties.core);
  vkGetPhysicalDeviceMemoryProperties(device, &properties.memory);
  families = enumerate<VkQueueFamilyProperties>("vkGetPhysicalDeviceQueueFamilyProperties", [&](auto... items) {
    vkGetPhysicalDeviceQueueFamilyProperties(device, items...);
    return VK_SUCCESS;
  });
  if (properties.core.apiVersion < VK_API_VERSION_1_1) return;

  const auto listed = enumerate<VkExtensionProperties>("vkEnumerateDeviceExtensionProperties", [&](auto... items) {
    return vkEnumerateDeviceExtensionProperties(device, nullptr, items...);
  });
  for (const VkExtensionProperties& extension : listed) extensions.emplace(extension.extensionName);
  read_properties(*this);
  link(features, extensions);
  vkGetPhysicalDeviceFeatures2(device, &features.core);
  if (features.matrices.cooperativeMatrix) matrices = read_matrices(its_instance, device);
}

void PhysicalDevice::link(Features& wanted, const Extensions& available) {
  wanted.core.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2;
  Linker add(wanted.core, available);
  add(wanted.storage16, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES, nullptr);
  add(wanted.storage8, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_8BIT_STORAGE_FEATURES, VK_KHR_8BIT_STORAGE_EXTENSION_NAME);
  add(wanted.float16_int8, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES,
      VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME);
  add(wanted.addresses, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES,
      VK_KHR_BUFFER_DEVICE_ADDRESS_EXTENSION_NAME);
  add(wanted.atomic_int64, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_INT64_FEATURES,
      VK_KHR_SHADER_ATOMIC_INT64_EXTENSION_NAME);
  add(wanted.atomic_float, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT,
      VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME);
  add(wanted.subgroup_control, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES,
      VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);
  add(wanted.subgroup_types, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SUBGROUP_EXTENDED_TYPES_FEATURES,
      VK_KHR_SHADER_SUBGROUP_EXTENDED_TYPES_EXTENSION_NAME);
  add(wanted.memory_model, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES,
      VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME);
  add(wanted.matrices, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR,
      VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
  add(wanted.bfloat16, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR,
      VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME);
  add(wanted.float_controls2, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT_CONTROLS_2_FEATURES_KHR,
      VK_KHR_SHADER_FLOAT_CONTROLS_2_EXTENSION_NAME);
}

std::int64_t local_memory_bytes(const PhysicalDevice& device) {
  const VkPhysicalDeviceMemoryProperties& memory = device.properties.memory;
  VkDeviceSize largest = 0;
  for (const VkMemoryHeap& heap : std::span(memory.memoryHeaps, memory.memoryHeapCount)) {
    if (heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) largest = std::max(largest, heap.size);
  }
  return static_cast<std::int64_t>(largest);
}

}  // namespace lanecast::runtime::vulkan
