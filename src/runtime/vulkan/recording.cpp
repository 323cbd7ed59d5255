#include "runtime/vulkan/recording.h"

#include <algorithm>

namespace lanecast::runtime::vulkan {
namespace {

constexpr std::size_t kShortestStretch = 4;
/// So that the device starts early in a long call, and no submission is much longer than any other.
constexpr std::size_t kLongestStretch = 64;
constexpr double kLongestStretchSeconds = 0.02;

/// The host's memory may have been borrowed twice, and so lie in two buffers.
bool may_overlap(const Memory& a, const Memory& b) {
  if (a.handle != b.handle) return a.owner == Memory::Owner::Host && b.owner == Memory::Owner::Host;
  return a.start < b.start + b.capacity && b.start < a.start + a.capacity;
}

bool must_follow(const Dispatch& later, const Dispatch& earlier) {
  for (std::size_t i = 0; i < later.buffers.size(); ++i) {
    for (std::size_t j = 0; j < earlier.buffers.size(); ++j) {
      const bool writes = later.code->writes[i] || earlier.code->writes[j];
      if (writes && may_overlap(*later.buffers[i], *earlier.buffers[j])) return true;
    }
  }
  return false;
}

std::shared_ptr<const Stretch> record_stretch(std::span<const Dispatch> dispatches, const Context& context,
                                              const VulkanRecording::Record& record) {
  const DeviceFunctions& vk = context.vk;
  auto stretch = std::make_shared<Stretch>();
  // A pool of its own needs no lock when it is destroyed.
  auto pool = blank<VkCommandPoolCreateInfo>(VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO);
  pool.queueFamilyIndex = context.family;
  stretch->pool = context.create("vkCreateCommandPool", vk.vkCreateCommandPool, pool, vk.vkDestroyCommandPool);
  const VkCommandBufferAllocateInfo allocation = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                                  stretch->pool.get(), VK_COMMAND_BUFFER_LEVEL_SECONDARY, 1};
  check(vk.vkAllocateCommandBuffers(context.device, &allocation, &stretch->buffer), "vkAllocateCommandBuffers");

  const auto inherited = blank<VkCommandBufferInheritanceInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO);
  const VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                          VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT, &inherited};
  check(vk.vkBeginCommandBuffer(stretch->buffer, &begin), "vkBeginCommandBuffer");
  const VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_SHADER_WRITE_BIT,
                                   VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
  constexpr VkPipelineStageFlags kStage = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
  const Dispatch* after_barrier = dispatches.data();
  for (const Dispatch& dispatch : dispatches) {
    if (std::any_of(after_barrier, &dispatch,
                    [&](const Dispatch& earlier) { return must_follow(dispatch, earlier); })) {
      vk.vkCmdPipelineBarrier(stretch->buffer, kStage, kStage, 0, 1, &barrier, 0, nullptr, 0, nullptr);
      after_barrier = &dispatch;
    }
    ++stretch->launches;
    record(stretch->buffer, dispatch);
    stretch->seconds += dispatch.seconds;
  }
  check(vk.vkEndCommandBuffer(stretch->buffer), "vkEndCommandBuffer");
  return stretch;
}

}  // namespace

void VulkanRecording::launch_all(std::span<const Dispatch> dispatches, const Context& context, Commands& commands,
                                 const Record& record) {
  const bool repeats = launches_.size() == dispatches.size();
  if (!repeats) launches_.assign(dispatches.size(), {});
  note_changes(dispatches);
  for (std::size_t i = 0; i < dispatches.size();) {
    std::shared_ptr<const Stretch>& stretch = launches_[i].stretch;
    if (repeats && !stretch) {
      const std::size_t count = steady_launches(dispatches, i);
      if (count >= kShortestStretch) stretch = record_stretch(dispatches.subspan(i, count), context, record);
    }
    if (stretch) {
      commands.execute(stretch);
      i += stretch->launches;
    } else {
      record(commands.next(VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, dispatches[i].seconds), dispatches[i]);
      ++i;
    }
  }
}

void VulkanRecording::note_changes(std::span<const Dispatch> dispatches) {
  std::size_t stretch_start = 0;
  for (std::size_t i = 0; i < dispatches.size(); ++i) {
    const Dispatch& now = dispatches[i];
    Launch& last = launches_[i];
    if (last.stretch) stretch_start = i;
    if (last.varies) continue;
    if (last.program == nullptr) {
      // A descriptor set lasts only as long as its batch.
      last = {now.program, now.groups, {now.block.begin(), now.block.end()}, !now.code->arguments.by_address, nullptr};
    } else if (last.program != now.program || last.groups != now.groups || !std::ranges::equal(last.block, now.block)) {
      last.varies = true;
      std::shared_ptr<const Stretch>& stretch = launches_[stretch_start].stretch;
      if (stretch && i < stretch_start + stretch->launches) stretch.reset();
    }
  }
}

std::size_t VulkanRecording::steady_launches(std::span<const Dispatch> dispatches, std::size_t first) const {
  std::size_t end = first;
  double seconds = 0;
  while (end < launches_.size() && end - first < kLongestStretch && seconds < kLongestStretchSeconds &&
         !launches_[end].varies && !launches_[end].stretch) {
    seconds += dispatches[end++].seconds;
  }
  return end - first;
}

}  // namespace lanecast::runtime::vulkan
