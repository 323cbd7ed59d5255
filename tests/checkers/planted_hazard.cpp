// Records two writes with no barrier between them, which the runtime never does, for the layers to find.

#include <vulkan/vulkan.h>

namespace {

template <typename Info>
Info info_of(VkStructureType type) {
  Info info = {};
  info.sType = type;
  return info;
}

void record_hazard(VkDevice device) {
  auto buffer_info = info_of<VkBufferCreateInfo>(VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO);
  buffer_info.size = 256;
  buffer_info.usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT;
  VkBuffer buffer = {};
  vkCreateBuffer(device, &buffer_info, nullptr, &buffer);
  auto memory_info = info_of<VkMemoryAllocateInfo>(VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO);
  memory_info.allocationSize = buffer_info.size;
  VkDeviceMemory memory = {};
  vkAllocateMemory(device, &memory_info, nullptr, &memory);
  vkBindBufferMemory(device, buffer, memory, 0);

  const auto pool_info = info_of<VkCommandPoolCreateInfo>(VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO);
  auto commands_info = info_of<VkCommandBufferAllocateInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO);
  vkCreateCommandPool(device, &pool_info, nullptr, &commands_info.commandPool);
  commands_info.commandBufferCount = 1;
  VkCommandBuffer commands = {};
  vkAllocateCommandBuffers(device, &commands_info, &commands);
  const auto begin_info = info_of<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
  vkBeginCommandBuffer(commands, &begin_info);
  vkCmdFillBuffer(commands, buffer, 0, buffer_info.size, 1);
  vkCmdFillBuffer(commands, buffer, 0, buffer_info.size, 2);

  vkDestroyCommandPool(device, commands_info.commandPool, nullptr);
  vkDestroyBuffer(device, buffer, nullptr);
  vkFreeMemory(device, memory, nullptr);
}

}  // namespace

int main() {
  const auto instance_info = info_of<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
  VkInstance instance = {};
  if (vkCreateInstance(&instance_info, nullptr, &instance) != VK_SUCCESS) return 1;
  uint32_t count = 1;
  VkPhysicalDevice physical = {};
  if (vkEnumeratePhysicalDevices(instance, &count, &physical) < 0 || count == 0) return 1;

  const float priority = 1;
  auto queue_info = info_of<VkDeviceQueueCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO);
  queue_info.queueCount = 1;
  queue_info.pQueuePriorities = &priority;
  auto device_info = info_of<VkDeviceCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO);
  device_info.queueCreateInfoCount = 1;
  device_info.pQueueCreateInfos = &queue_info;
  VkDevice device = {};
  if (vkCreateDevice(physical, &device_info, nullptr, &device) != VK_SUCCESS) return 1;
  record_hazard(device);
  vkDestroyDevice(device, nullptr);
  vkDestroyInstance(instance, nullptr);
}
