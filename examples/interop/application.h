#pragma once

// The Vulkan that an application has anyway. Nothing here knows of Lanecast.

#include <vulkan/vulkan.h>

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

inline void check(VkResult result) {
  if (result < 0) throw std::runtime_error("Vulkan gave error " + std::to_string(result));
}

template <typename Structure>
Structure blank(VkStructureType type) {
  Structure structure{};
  structure.sType = type;
  return structure;
}

class Application {
 public:
  static constexpr std::uint32_t kApiVersion = VK_API_VERSION_1_2;
  static constexpr VkBufferUsageFlags kUsage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                               VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                                               VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;

  struct Buffer {
    VkBuffer handle = VK_NULL_HANDLE;
    VkDeviceMemory memory = VK_NULL_HANDLE;
    void* mapped = nullptr;
  };

  Application() {
    auto application = blank<VkApplicationInfo>(VK_STRUCTURE_TYPE_APPLICATION_INFO);
    application.apiVersion = kApiVersion;
    auto instance_info = blank<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
    instance_info.pApplicationInfo = &application;
    check(vkCreateInstance(&instance_info, nullptr, &instance));
    std::uint32_t count = 1;
    check(vkEnumeratePhysicalDevices(instance, &count, &physical_device));
    make_device();
    auto pool_info = blank<VkCommandPoolCreateInfo>(VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO);
    check(vkCreateCommandPool(device, &pool_info, nullptr, &pool_));
    auto timeline_info = blank<VkSemaphoreTypeCreateInfo>(VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO);
    timeline_info.semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE;
    timeline = make_semaphore(&timeline_info);
  }

  ~Application() {
    vkDeviceWaitIdle(device);
    for (const Buffer& buffer : buffers_) {
      vkDestroyBuffer(device, buffer.handle, nullptr);
      vkFreeMemory(device, buffer.memory, nullptr);
    }
    for (VkSemaphore semaphore : semaphores_) vkDestroySemaphore(device, semaphore, nullptr);
    vkDestroyCommandPool(device, pool_, nullptr);
    vkDestroyDevice(device, nullptr);
    vkDestroyInstance(instance, nullptr);
  }

  Application(const Application&) = delete;
  Application& operator=(const Application&) = delete;

  VkSemaphore make_semaphore(const void* next = nullptr) {
    const VkSemaphoreCreateInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, next, 0};
    VkSemaphore semaphore = VK_NULL_HANDLE;
    check(vkCreateSemaphore(device, &info, nullptr, &semaphore));
    return semaphores_.emplace_back(semaphore);
  }

  Buffer make_buffer(VkDeviceSize size) {
    Buffer buffer;
    auto info = blank<VkBufferCreateInfo>(VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO);
    info.size = size;
    info.usage = kUsage;
    check(vkCreateBuffer(device, &info, nullptr, &buffer.handle));
    VkMemoryRequirements needs{};
    vkGetBufferMemoryRequirements(device, buffer.handle, &needs);
    auto flags = blank<VkMemoryAllocateFlagsInfo>(VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO);
    flags.flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT;
    const VkMemoryAllocateInfo allocation = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size,
                                             mappable_type(needs.memoryTypeBits)};
    check(vkAllocateMemory(device, &allocation, nullptr, &buffer.memory));
    check(vkBindBufferMemory(device, buffer.handle, buffer.memory, 0));
    check(vkMapMemory(device, buffer.memory, 0, VK_WHOLE_SIZE, 0, &buffer.mapped));
    return buffers_.emplace_back(buffer);
  }

  /// Submits the transfers that `record` gives, for the host to read. Either semaphore may be null.
  void submit(VkSemaphore awaited, VkSemaphore signalled, const std::function<void(VkCommandBuffer)>& record) {
    const VkCommandBufferAllocateInfo allocation = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool_,
                                                    VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    VkCommandBuffer commands = VK_NULL_HANDLE;
    check(vkAllocateCommandBuffers(device, &allocation, &commands));
    const auto begin = blank<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
    check(vkBeginCommandBuffer(commands, &begin));
    record(commands);
    const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_TRANSFER_BIT;
    const VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_TRANSFER_WRITE_BIT,
                                     VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(commands, stage, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0, nullptr, 0, nullptr);
    check(vkEndCommandBuffer(commands));
    const VkSubmitInfo info = {
        VK_STRUCTURE_TYPE_SUBMIT_INFO, nullptr,   awaited ? 1U : 0U, &awaited, &stage, 1, &commands,
        signalled ? 1U : 0U,           &signalled};
    check(vkQueueSubmit(queue, 1, &info, VK_NULL_HANDLE));
  }

  VkInstance instance = VK_NULL_HANDLE;
  VkPhysicalDevice physical_device = VK_NULL_HANDLE;
  VkPhysicalDeviceFeatures2 features{};
  VkDevice device = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;  ///< Of family 0.
  VkSemaphore timeline = VK_NULL_HANDLE;

 private:
  void make_device() {
    features_of_1_2_.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES;
    features_of_1_2_.bufferDeviceAddress = features_of_1_2_.timelineSemaphore = VK_TRUE;
    features = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &features_of_1_2_, {}};
    features.features.shaderInt64 = VK_TRUE;
    const float priority = 1;
    const VkDeviceQueueCreateInfo queue_info = {
        VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, 1, &priority};
    auto info = blank<VkDeviceCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO);
    info.pNext = &features;
    info.queueCreateInfoCount = 1;
    info.pQueueCreateInfos = &queue_info;
    check(vkCreateDevice(physical_device, &info, nullptr, &device));
    vkGetDeviceQueue(device, 0, 0, &queue);
  }

  std::uint32_t mappable_type(std::uint32_t allowed) const {
    constexpr VkMemoryPropertyFlags kWanted =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    VkPhysicalDeviceMemoryProperties memory{};
    vkGetPhysicalDeviceMemoryProperties(physical_device, &memory);
    std::uint32_t type = 0;
    while ((allowed >> type & 1) == 0 || (memory.memoryTypes[type].propertyFlags & kWanted) != kWanted) ++type;
    return type;
  }

  VkPhysicalDeviceVulkan12Features features_of_1_2_{};
  VkCommandPool pool_ = VK_NULL_HANDLE;
  std::vector<Buffer> buffers_;
  std::vector<VkSemaphore> semaphores_;
};
