#include "runtime/vulkan/commands.h"

#include <chrono>

namespace lanecast::runtime::vulkan {
namespace {

/// A submission costs more than a small launch, so a batch waits for more while this many keep the device busy.
constexpr std::int64_t kBatchesToStayBusy = 2;
constexpr int kMaxBatchCommands = 256;
constexpr double kMaxBatchSeconds = 0.02;
constexpr std::uint32_t kDescriptorsPerPool = 2048;

constexpr VkPipelineStageFlags kCompute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
constexpr VkPipelineStageFlags kTransfer = VK_PIPELINE_STAGE_TRANSFER_BIT;

/// How long a wait polls before it sleeps, from which waking takes longer than most launches do. Polling would take
/// a core from a CPU device, and power from an integrated one.
std::chrono::milliseconds polling_time(DeviceType type) {
  if (type == DeviceType::Cpu) return std::chrono::milliseconds(0);
  return std::chrono::milliseconds(type == DeviceType::Discrete ? 100 : 1);
}

}  // namespace

Commands::Commands(const Context& context) : context_(context) {
  const VolkDeviceTable& vk = context.vk;
  for (Batch& each : batches_) {
    auto pool = blank<VkCommandPoolCreateInfo>(VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO);
    pool.flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT;
    pool.queueFamilyIndex = context.family;
    each.pool = context.create("vkCreateCommandPool", vk.vkCreateCommandPool, pool, vk.vkDestroyCommandPool);
    auto buffer = blank<VkCommandBufferAllocateInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO);
    buffer.commandPool = each.pool.get();
    buffer.commandBufferCount = 1;
    check(vk.vkAllocateCommandBuffers(context.device, &buffer, &each.buffer), "vkAllocateCommandBuffers");
    each.fence = context.create("vkCreateFence", vk.vkCreateFence,
                                blank<VkFenceCreateInfo>(VK_STRUCTURE_TYPE_FENCE_CREATE_INFO), vk.vkDestroyFence);
  }
}

Commands::~Commands() {
  if (ended_ < submitted_) context_.vk.vkQueueWaitIdle(context_.queue);
}

VkCommandBuffer Commands::next(VkPipelineStageFlags stage, double seconds) {
  if (!failure_.empty()) throw DriverError(failure_);
  if (commands_ >= kMaxBatchCommands || seconds_ >= kMaxBatchSeconds) submit();
  if (commands_ == 0) begin();
  barrier(kCompute | kTransfer, VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_READ_BIT |
                                    VK_ACCESS_TRANSFER_WRITE_BIT);
  last_stage_ = stage;
  ++commands_;
  seconds_ += seconds;
  return batch(submitted_).buffer;
}

void Commands::begin() {
  const VolkDeviceTable& vk = context_.vk;
  wait_until(submitted_ + 1 - std::ssize(batches_));
  Batch& present = batch(submitted_);
  check(vk.vkResetCommandPool(context_.device, present.pool.get(), 0), "vkResetCommandPool");
  for (; present.descriptor_pools_in_use > 0; --present.descriptor_pools_in_use) {
    vk.vkResetDescriptorPool(context_.device, present.descriptor_pools[present.descriptor_pools_in_use - 1].get(), 0);
  }
  descriptors_left_ = 0;
  auto info = blank<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
  info.flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT;
  check(vk.vkBeginCommandBuffer(present.buffer, &info), "vkBeginCommandBuffer");
}

void Commands::barrier(VkPipelineStageFlags stages, VkAccessFlags accesses) {
  auto memory = blank<VkMemoryBarrier>(VK_STRUCTURE_TYPE_MEMORY_BARRIER);
  memory.srcAccessMask = last_stage_ == kCompute ? VK_ACCESS_SHADER_WRITE_BIT : VK_ACCESS_TRANSFER_WRITE_BIT;
  memory.dstAccessMask = accesses;
  context_.vk.vkCmdPipelineBarrier(batch(submitted_).buffer, last_stage_, stages, 0, 1, &memory, 0, nullptr, 0,
                                   nullptr);
}

VkDescriptorSet Commands::descriptor_set(VkDescriptorSetLayout layout, std::uint32_t buffers) {
  const VolkDeviceTable& vk = context_.vk;
  Batch& present = batch(submitted_);
  if (buffers > descriptors_left_) {
    if (present.descriptor_pools_in_use == present.descriptor_pools.size()) {
      const VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, kDescriptorsPerPool};
      auto info = blank<VkDescriptorPoolCreateInfo>(VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO);
      info.maxSets = kMaxBatchCommands;
      info.poolSizeCount = 1;
      info.pPoolSizes = &size;
      present.descriptor_pools.push_back(
          context_.create("vkCreateDescriptorPool", vk.vkCreateDescriptorPool, info, vk.vkDestroyDescriptorPool));
    }
    ++present.descriptor_pools_in_use;
    descriptors_left_ = kDescriptorsPerPool;
  }
  auto info = blank<VkDescriptorSetAllocateInfo>(VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO);
  info.descriptorPool = present.descriptor_pools[present.descriptor_pools_in_use - 1].get();
  info.descriptorSetCount = 1;
  info.pSetLayouts = &layout;
  VkDescriptorSet set = VK_NULL_HANDLE;
  check(vk.vkAllocateDescriptorSets(context_.device, &info, &set), "vkAllocateDescriptorSets");
  descriptors_left_ -= buffers;
  return set;
}

void Commands::offer() {
  if (commands_ == 0) return;
  while (submitted_ - ended_ >= kBatchesToStayBusy && has_ended(ended_)) ++ended_;
  if (submitted_ - ended_ < kBatchesToStayBusy || seconds_ >= kMaxBatchSeconds) submit();
}

void Commands::submit() {
  if (!failure_.empty()) throw DriverError(failure_);
  if (commands_ == 0) return;
  const VolkDeviceTable& vk = context_.vk;
  Batch& present = batch(submitted_);
  barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
  check_queue(vk.vkEndCommandBuffer(present.buffer), "vkEndCommandBuffer");
  VkFence fence = present.fence.get();
  check_queue(vk.vkResetFences(context_.device, 1, &fence), "vkResetFences");
  auto info = blank<VkSubmitInfo>(VK_STRUCTURE_TYPE_SUBMIT_INFO);
  info.commandBufferCount = 1;
  info.pCommandBuffers = &present.buffer;
  check_queue(vk.vkQueueSubmit(context_.queue, 1, &info, fence), "vkQueueSubmit");
  ++submitted_;
  commands_ = 0;
  seconds_ = 0;
}

void Commands::wait_until(std::int64_t end) {
  if (!failure_.empty()) throw DriverError(failure_);
  if (end > submitted_) submit();
  for (; ended_ < end; ++ended_) wait_for(ended_);
}

bool Commands::has_ended(std::int64_t number) {
  const VkResult result = context_.vk.vkGetFenceStatus(context_.device, batch(number).fence.get());
  check_queue(result, "vkGetFenceStatus");
  return result == VK_SUCCESS;
}

void Commands::wait_for(std::int64_t number) {
  const auto deadline = std::chrono::steady_clock::now() + polling_time(context_.record.type);
  while (std::chrono::steady_clock::now() < deadline) {
    if (has_ended(number)) return;
  }
  VkFence fence = batch(number).fence.get();
  check_queue(context_.vk.vkWaitForFences(context_.device, 1, &fence, VK_TRUE, UINT64_MAX), "vkWaitForFences");
}

void Commands::check_queue(VkResult result, std::string_view function) try {
  check(result, function);
} catch (const DriverError& error) {
  failure_ = error.what();
  // Memory is about to be freed, and the failure need not have stopped the device.
  context_.vk.vkQueueWaitIdle(context_.queue);
  throw;
}

}  // namespace lanecast::runtime::vulkan
