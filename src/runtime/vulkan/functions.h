#pragma once

// Vulkan's functions, found at run time. They are in our namespace, so a program that links the static runtime may
// link a loader too.

#include <vulkan/vulkan_core.h>

namespace lanecast::runtime::vulkan {

// clang-format off
#define LANECAST_VULKAN_INSTANCE_FUNCTIONS(X) \
  X(vkCreateDevice) X(vkEnumerateDeviceExtensionProperties) X(vkEnumeratePhysicalDevices) X(vkGetDeviceProcAddr) \
  X(vkGetPhysicalDeviceFeatures2) X(vkGetPhysicalDeviceMemoryProperties) X(vkGetPhysicalDeviceProperties) \
  X(vkGetPhysicalDeviceProperties2) X(vkGetPhysicalDeviceQueueFamilyProperties)

#define LANECAST_VULKAN_DEVICE_FUNCTIONS(X) \
  X(vkAllocateCommandBuffers) X(vkAllocateDescriptorSets) X(vkAllocateMemory) X(vkBeginCommandBuffer) \
  X(vkBindBufferMemory) X(vkCmdBindDescriptorSets) X(vkCmdBindPipeline) X(vkCmdCopyBuffer) X(vkCmdDispatchBase) \
  X(vkCmdExecuteCommands) X(vkCmdPipelineBarrier) X(vkCmdPushConstants) X(vkCmdResetQueryPool) \
  X(vkCmdWriteTimestamp) X(vkCreateBuffer) X(vkCreateCommandPool) X(vkCreateComputePipelines) \
  X(vkCreateDescriptorPool) X(vkCreateDescriptorSetLayout) X(vkCreateFence) X(vkCreatePipelineCache) \
  X(vkCreatePipelineLayout) X(vkCreateQueryPool) X(vkCreateShaderModule) X(vkDestroyBuffer) \
  X(vkDestroyCommandPool) X(vkDestroyDescriptorPool) X(vkDestroyDescriptorSetLayout) X(vkDestroyDevice) \
  X(vkDestroyFence) X(vkDestroyPipeline) X(vkDestroyPipelineCache) X(vkDestroyPipelineLayout) \
  X(vkDestroyQueryPool) X(vkDestroyShaderModule) X(vkEndCommandBuffer) X(vkFreeMemory) X(vkGetBufferDeviceAddress) \
  X(vkGetBufferDeviceAddressKHR) X(vkGetBufferMemoryRequirements) X(vkGetDeviceQueue) X(vkGetFenceStatus) \
  X(vkGetMemoryHostPointerPropertiesEXT) X(vkGetPipelineCacheData) X(vkGetQueryPoolResults) X(vkMapMemory) \
  X(vkQueueSubmit) X(vkQueueWaitIdle) X(vkResetCommandPool) X(vkResetDescriptorPool) X(vkResetFences) \
  X(vkUpdateDescriptorSets) X(vkWaitForFences) \
  X(vkCreateSemaphore) X(vkDestroySemaphore) X(vkGetMemoryFdKHR) X(vkGetSemaphoreFdKHR)
// clang-format on

// `instance()` sets these. They are the loader's own, which serve any instance.
#define LANECAST_DECLARE(name) inline PFN_##name name = nullptr;
LANECAST_DECLARE(vkGetInstanceProcAddr)
LANECAST_VULKAN_INSTANCE_FUNCTIONS(LANECAST_DECLARE)
#undef LANECAST_DECLARE

/// One is null if the device lacks its version or extension.
struct DeviceFunctions {
#define LANECAST_DECLARE(name) PFN_##name name = nullptr;
  LANECAST_VULKAN_DEVICE_FUNCTIONS(LANECAST_DECLARE)
#undef LANECAST_DECLARE
};

DeviceFunctions functions_of(VkDevice device);

}  // namespace lanecast::runtime::vulkan
