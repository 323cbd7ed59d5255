#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "runtime/backend.h"
#include "runtime/vulkan/allocator.h"
#include "runtime/vulkan/commands.h"
#include "runtime/vulkan/context.h"
#include "runtime/vulkan/matrix_layout.h"
#include "runtime/vulkan/pipeline.h"

namespace lanecast::runtime::vulkan {
namespace {

struct StagingSlot {
  std::shared_ptr<const Block> block;
  /// The last copy through it is in a batch before this one.
  std::int64_t free_from = 0;
};

struct Position {
  VkBuffer buffer;
  VkDeviceSize offset;
};

Position position_in(const Memory& memory, std::int64_t offset) {
  const auto& piece = static_cast<const VulkanMemory&>(memory);
  return {piece.block->buffer.get(), static_cast<VkDeviceSize>(piece.offset + offset)};
}

class VulkanQueue final : public Queue {
 public:
  VulkanQueue(VkPhysicalDevice handle, const DeviceRecord& record)
      : context_(handle, record), vk_(context_.vk), allocator_(context_), commands_(context_), target_(record.target) {
    target_.known_matrix_layout = target_.known_matrix_layout && has_known_matrix_layout(*this, record);
  }

  Target checked_target() override { return target_; }
  std::int64_t max_bound_bytes() const override {
    return context_.physical.properties.core.limits.maxStorageBufferRange;
  }

  std::unique_ptr<Memory> allocate(std::int64_t bytes) override { return allocator_.allocate(bytes); }
  std::unique_ptr<Memory> borrow(std::span<std::byte> data) override { return allocator_.borrow(data); }
  void map(Memory& /*memory*/) override { commands_.finish(); }
  void unmap(Memory& /*memory*/) override {}

  std::byte* staging(int slot) override {
    commands_.wait_until(staging_.at(slot).free_from);
    return staging_block(slot).host;
  }

  void copy(Direction direction, int slot, Memory& memory, std::int64_t offset, std::int64_t bytes) override {
    const Position pinned = {staging_block(slot).buffer.get(), 0};
    if (direction == Direction::ToDevice) {
      record_copy(pinned, position_in(memory, offset), bytes);
    } else {
      record_copy(position_in(memory, offset), pinned, bytes);
    }
    staging_[slot].free_from = commands_.present_batch() + 1;
  }

  void duplicate(Memory& source, Memory& destination, std::int64_t bytes) override {
    record_copy(position_in(source, 0), position_in(destination, 0), bytes);
  }

  std::unique_ptr<Program> build(const KernelCode& code, std::string_view binary) override {
    return std::make_unique<Pipeline>(context_, code, binary);
  }

  void launch(const Dispatch& dispatch) override { record_dispatch(bind(dispatch), dispatch); }

  double time(const Dispatch& dispatch) override {
    const std::uint32_t valid_bits = context_.physical.families[context_.family].timestampValidBits;
    if (valid_bits == 0) throw DriverError("its queue has no timestamps");
    if (!timestamps_) {
      auto info = blank<VkQueryPoolCreateInfo>(VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO);
      info.queryType = VK_QUERY_TYPE_TIMESTAMP;
      info.queryCount = 2;
      timestamps_ = context_.create("vkCreateQueryPool", vk_.vkCreateQueryPool, info, vk_.vkDestroyQueryPool);
    }
    VkCommandBuffer commands = bind(dispatch);
    vk_.vkCmdResetQueryPool(commands, timestamps_.get(), 0, 2);
    vk_.vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps_.get(), 0);
    record_dispatch(commands, dispatch);
    vk_.vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps_.get(), 1);
    commands_.finish();

    std::array<std::uint64_t, 2> ticks{};
    check(vk_.vkGetQueryPoolResults(context_.device, timestamps_.get(), 0, 2, sizeof ticks, ticks.data(),
                                    sizeof ticks[0], VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
          "vkGetQueryPoolResults");
    const std::uint64_t elapsed = (ticks[1] - ticks[0]) & (UINT64_MAX >> (64 - valid_bits));
    return static_cast<double>(elapsed) * context_.physical.properties.core.limits.timestampPeriod * 1e-9;
  }

  /// In host memory, which costs a kernel nothing until it faults and costs a wait nothing at all.
  Memory& fault_word(int slot) override {
    if (fault_words_.empty()) {
      const std::shared_ptr<const Block> block = allocator_.pinned(kFaultWords * kMaxOffsetAlignment);
      std::memset(block->host, 0, kFaultWords * kMaxOffsetAlignment);
      for (int i = 0; i < kFaultWords; ++i) fault_words_.emplace_back(block, i * kMaxOffsetAlignment, kBufferAlignment);
    }
    return fault_words_.at(slot);
  }

  void offer() override { commands_.offer(); }
  void submit() override { commands_.submit(); }
  std::int64_t submissions() const override { return commands_.present_batch(); }

  void finish(std::span<FaultRecord> fault_words) override {
    commands_.finish();
    for (std::size_t i = 0; i < fault_words.size(); ++i) {
      std::memcpy(&fault_words[i], fault_words_[i].host, sizeof(FaultRecord));
      std::memset(fault_words_[i].host, 0, sizeof(FaultRecord));
    }
  }

 private:
  const Block& staging_block(int slot) {
    std::shared_ptr<const Block>& block = staging_.at(slot).block;
    if (!block) block = allocator_.pinned(kStagingBytes);
    return *block;
  }

  void record_copy(Position source, Position destination, std::int64_t bytes) {
    const VkBufferCopy region = {source.offset, destination.offset, static_cast<VkDeviceSize>(bytes)};
    vk_.vkCmdCopyBuffer(commands_.next(VK_PIPELINE_STAGE_TRANSFER_BIT, 0), source.buffer, destination.buffer, 1,
                        &region);
  }

  /// Records all that comes before the dispatch itself.
  VkCommandBuffer bind(const Dispatch& dispatch) {
    const auto& pipeline = static_cast<const Pipeline&>(*dispatch.program);
    VkCommandBuffer commands = commands_.next(VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, dispatch.seconds);
    vk_.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle());
    if (pipeline.set_layout() != VK_NULL_HANDLE) {
      VkDescriptorSet set = describe(dispatch.buffers, pipeline);
      vk_.vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.layout(), 0, 1, &set, 0, nullptr);
    }

    const ArgumentLayout& layout = dispatch.code->arguments;
    std::span<const std::byte> constants = dispatch.block;
    if (layout.spilled)
      constants = std::as_bytes(std::span(&dispatch.buffers.back()->address, layout.by_address ? 1 : 0));
    if (!constants.empty()) {
      vk_.vkCmdPushConstants(commands, pipeline.layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0,
                             static_cast<std::uint32_t>(constants.size()), constants.data());
    }
    return commands;
  }

  VkDescriptorSet describe(std::span<Memory* const> buffers, const Pipeline& pipeline) {
    std::vector<VkDescriptorBufferInfo> ranges;
    for (const Memory* buffer : buffers) {
      const Position start = position_in(*buffer, 0);
      ranges.push_back(
          {start.buffer, start.offset, static_cast<VkDeviceSize>(std::min(buffer->capacity, max_bound_bytes()))});
    }
    // One write runs on through consecutive bindings.
    auto write = blank<VkWriteDescriptorSet>(VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET);
    write.descriptorCount = static_cast<std::uint32_t>(ranges.size());
    write.dstSet = commands_.descriptor_set(pipeline.set_layout(), write.descriptorCount);
    write.descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    write.pBufferInfo = ranges.data();
    vk_.vkUpdateDescriptorSets(context_.device, 1, &write, 0, nullptr);
    return write.dstSet;
  }

  void record_dispatch(VkCommandBuffer commands, const Dispatch& dispatch) const {
    const Grid& first = dispatch.first_group;
    const Grid& groups = dispatch.groups;
    vk_.vkCmdDispatchBase(commands, first[0], first[1], first[2], groups[0], groups[1], groups[2]);
  }

  Context context_;
  const VolkDeviceTable& vk_;
  Allocator allocator_;
  std::array<StagingSlot, kStagingSlots> staging_;
  std::vector<VulkanMemory> fault_words_;
  Owned<VkQueryPool> timestamps_;
  Commands commands_;
  Target target_;
};

}  // namespace

std::unique_ptr<Queue> open_queue(VkPhysicalDevice handle, const DeviceRecord& record) {
  return std::make_unique<VulkanQueue>(handle, record);
}

}  // namespace lanecast::runtime::vulkan
