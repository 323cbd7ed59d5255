#include "runtime/vulkan/external.h"

#include <fmt/core.h>

#include <vector>

#include "runtime/vulkan/commands.h"

namespace lanecast::runtime::vulkan {
namespace {

void require_extension(const Context& context, const char* extension) {
  if (!context.physical.has(extension)) throw DriverError(fmt::format("it lacks {}", extension));
}

void transfer_ownership(Queue& queue, std::span<const Memory* const> memories, bool releases) {
  if (memories.empty()) return;
  constexpr VkPipelineStageFlags kStages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  constexpr VkAccessFlags kAccesses = kWrites | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;
  const Context& context = context_of(queue);
  std::vector<VkBufferMemoryBarrier> barriers;
  for (const Memory* memory : memories) {
    auto& barrier = barriers.emplace_back(blank<VkBufferMemoryBarrier>(VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER));
    barrier.srcAccessMask = releases ? kWrites : 0;
    barrier.dstAccessMask = releases ? 0 : kAccesses;
    barrier.srcQueueFamilyIndex = releases ? context.family : VK_QUEUE_FAMILY_EXTERNAL;
    barrier.dstQueueFamilyIndex = releases ? VK_QUEUE_FAMILY_EXTERNAL : context.family;
    barrier.buffer = buffer_of(*memory);
    barrier.size = VK_WHOLE_SIZE;
  }
  context.vk.vkCmdPipelineBarrier(commands_of(queue).next(VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0), kStages, kStages, 0,
                                  0, nullptr, static_cast<std::uint32_t>(barriers.size()), barriers.data(), 0, nullptr);
}

}  // namespace

std::shared_ptr<const Block> make_exportable_block(Queue& queue, std::int64_t bytes) {
  require_extension(context_of(queue), VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME);
  std::shared_ptr<const Block> block = allocator_of(queue).exportable(bytes);
  if (!block) throw DriverError(fmt::format("it is out of memory for {} bytes", bytes));
  return block;
}

Owned<VkSemaphore> make_exportable_semaphore(Queue& queue) {
  const Context& context = context_of(queue);
  require_extension(context, VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME);
  auto info = blank<VkSemaphoreCreateInfo>(VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO);
  auto exported = blank<VkExportSemaphoreCreateInfo>(VK_STRUCTURE_TYPE_EXPORT_SEMAPHORE_CREATE_INFO);
  exported.handleTypes = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT;
  chain(info, exported);
  return context.create("vkCreateSemaphore", context.vk.vkCreateSemaphore, info, context.vk.vkDestroySemaphore);
}

int export_descriptor(Queue& queue, const Block& block) {
  const Context& context = context_of(queue);
  auto info = blank<VkMemoryGetFdInfoKHR>(VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR);
  info.memory = block.memory.get();
  info.handleType = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;
  int descriptor = -1;
  check(context.vk.vkGetMemoryFdKHR(context.device, &info, &descriptor), "vkGetMemoryFdKHR");
  return descriptor;
}

int export_descriptor(Queue& queue, VkSemaphore semaphore) {
  const Context& context = context_of(queue);
  auto info = blank<VkSemaphoreGetFdInfoKHR>(VK_STRUCTURE_TYPE_SEMAPHORE_GET_FD_INFO_KHR);
  info.semaphore = semaphore;
  info.handleType = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT;
  int descriptor = -1;
  check(context.vk.vkGetSemaphoreFdKHR(context.device, &info, &descriptor), "vkGetSemaphoreFdKHR");
  return descriptor;
}

void acquire(Queue& queue, VkSemaphore semaphore, std::span<const Memory* const> memories) {
  commands_of(queue).await({semaphore, std::nullopt});
  transfer_ownership(queue, memories, false);
}

void release(Queue& queue, VkSemaphore semaphore, std::span<const Memory* const> memories) {
  transfer_ownership(queue, memories, true);
  commands_of(queue).signal({semaphore, std::nullopt});
}

}  // namespace lanecast::runtime::vulkan
