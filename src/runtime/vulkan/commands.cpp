#include "runtime/vulkan/commands.h"

#include <chrono>
#include <utility>

#include "runtime/vulkan/allocator.h"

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

Commands::Commands(const Context& context, VkQueue queue) : context_(context), queue_(queue) {
  const DeviceFunctions& vk = context.vk;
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
  if (ended_ < submitted_) wait_until_idle();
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

void Commands::execute(std::shared_ptr<const Stretch> stretch) {
  context_.vk.vkCmdExecuteCommands(next(kCompute, stretch->seconds), 1, &stretch->buffer);
  commands_ += static_cast<int>(stretch->launches) - 1;
  batch(submitted_).stretches.push_back(std::move(stretch));
}

void Commands::begin() {
  const DeviceFunctions& vk = context_.vk;
  wait_for(submitted_ + 1 - std::ssize(batches_));
  Batch& present = batch(submitted_);
  check(vk.vkResetCommandPool(context_.device, present.pool.get(), 0), "vkResetCommandPool");
  present.stretches.clear();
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
  const DeviceFunctions& vk = context_.vk;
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

void Commands::copy(const Region& from, const Region& to, std::int64_t row_bytes, std::int64_t rows) {
  std::vector<VkBufferCopy> regions;
  for (std::int64_t row = 0; row < rows; ++row) {
    const auto place = [row](const Region& side) -> VkDeviceSize {
      return side.memory.start + side.offset + row * side.pitch;
    };
    regions.push_back({place(from), place(to), static_cast<VkDeviceSize>(row_bytes)});
  }
  context_.vk.vkCmdCopyBuffer(next(kTransfer, 0), buffer_of(from.memory), buffer_of(to.memory),
                              static_cast<std::uint32_t>(rows), regions.data());
}

void Commands::await(const Semaphore& semaphore) {
  submit();
  next(last_stage_, 0);  // Its barrier carries the wait on to later batches.
  awaited_ = semaphore;
}

void Commands::signal(const Semaphore& semaphore) {
  if (commands_ == 0) next(last_stage_, 0);
  signalled_ = semaphore;
  submit();
}

void Commands::offer() {
  if (commands_ == 0) return;
  while (submitted_ - ended_ >= kBatchesToStayBusy && has_ended(ended_)) ++ended_;
  if (submitted_ - ended_ < kBatchesToStayBusy || seconds_ >= kMaxBatchSeconds) submit();
}

void Commands::submit() {
  if (!failure_.empty()) throw DriverError(failure_);
  if (commands_ == 0) return;
  const DeviceFunctions& vk = context_.vk;
  Batch& present = batch(submitted_);
  barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
  check_queue(vk.vkEndCommandBuffer(present.buffer), "vkEndCommandBuffer");
  VkFence fence = present.fence.get();
  check_queue(vk.vkResetFences(context_.device, 1, &fence), "vkResetFences");
  auto info = blank<VkSubmitInfo>(VK_STRUCTURE_TYPE_SUBMIT_INFO);
  info.commandBufferCount = 1;
  info.pCommandBuffers = &present.buffer;
  auto values = blank<VkTimelineSemaphoreSubmitInfo>(VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO);
  const VkPipelineStageFlags stages = kCompute | kTransfer;
  if (awaited_) {
    info.waitSemaphoreCount = 1;
    info.pWaitSemaphores = &awaited_->handle;
    info.pWaitDstStageMask = &stages;
    values.waitSemaphoreValueCount = awaited_->value ? 1 : 0;
    values.pWaitSemaphoreValues = awaited_->value ? &*awaited_->value : nullptr;
  }
  if (signalled_) {
    info.signalSemaphoreCount = 1;
    info.pSignalSemaphores = &signalled_->handle;
    values.signalSemaphoreValueCount = signalled_->value ? 1 : 0;
    values.pSignalSemaphoreValues = signalled_->value ? &*signalled_->value : nullptr;
  }
  if (values.waitSemaphoreValueCount + values.signalSemaphoreValueCount > 0) chain(info, values);
  const VkResult result = [&] {
    const auto lock = context_.lock_queues();
    return vk.vkQueueSubmit(queue_, 1, &info, fence);
  }();
  check_queue(result, "vkQueueSubmit");
  awaited_ = signalled_ = std::nullopt;
  ++submitted_;
  commands_ = 0;
  seconds_ = 0;
}

bool Commands::has_passed(Mark mark) {
  while (ended_ < mark && has_ended(ended_)) ++ended_;
  return ended_ >= mark;
}

void Commands::wait_for(Mark mark) {
  if (!failure_.empty()) throw DriverError(failure_);
  if (mark > submitted_) submit();
  for (; ended_ < mark; ++ended_) wait_for_batch(ended_);
}

bool Commands::has_ended(std::int64_t number) {
  const VkResult result = context_.vk.vkGetFenceStatus(context_.device, batch(number).fence.get());
  check_queue(result, "vkGetFenceStatus");
  return result == VK_SUCCESS;
}

void Commands::wait_for_batch(std::int64_t number) {
  const auto deadline = std::chrono::steady_clock::now() + polling_time(context_.record.type);
  while (std::chrono::steady_clock::now() < deadline) {
    if (has_ended(number)) return;
  }
  VkFence fence = batch(number).fence.get();
  check_queue(context_.vk.vkWaitForFences(context_.device, 1, &fence, VK_TRUE, UINT64_MAX), "vkWaitForFences");
}

void Commands::wait_until_idle() const {
  const auto lock = context_.lock_queues();
  context_.vk.vkQueueWaitIdle(queue_);
}

void Commands::check_queue(VkResult result, std::string_view function) try {
  check(result, function);
} catch (const DriverError& error) {
  failure_ = error.what();
  // Memory is about to be freed, and the failure need not have stopped the device.
  wait_until_idle();
  throw;
}

}  // namespace lanecast::runtime::vulkan
