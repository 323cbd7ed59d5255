#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/backend.h"
#include "runtime/vulkan/allocator.h"
#include "runtime/vulkan/commands.h"
#include "runtime/vulkan/context.h"
#include "runtime/vulkan/matrix_layout.h"
#include "runtime/vulkan/pipeline.h"
#include "runtime/vulkan/recording.h"
#include "support/stopwatch.h"

namespace lanecast::runtime::vulkan {
namespace {

class VulkanQueue final : public Queue {
 public:
  explicit VulkanQueue(std::unique_ptr<const Context> context)
      : owned_context_(std::move(context)),
        context_(*owned_context_),
        vk_(context_.vk),
        allocator_(context_),
        commands_(context_, context_.queue),
        target_(context_.record.target) {
    target_.known_matrix_layout = target_.known_matrix_layout && has_known_matrix_layout(*this, context_.record);
  }

  const Context& context() const { return context_; }
  Commands& commands() { return commands_; }
  Allocator& allocator() { return allocator_; }

  Target checked_target() override { return target_; }
  std::int64_t max_bound_bytes() const override {
    return context_.physical.properties.core.limits.maxStorageBufferRange;
  }

  std::unique_ptr<Memory> allocate(std::int64_t bytes) override { return allocator_.allocate(bytes); }
  std::unique_ptr<Memory> borrow(std::span<std::byte> data) override { return allocator_.borrow(data); }
  std::unique_ptr<Memory> pin(std::int64_t bytes) override {
    return std::make_unique<VulkanMemory>(allocator_.pinned(bytes), 0, bytes);
  }

  std::unique_ptr<Memory> part(Memory& whole, std::int64_t offset, std::int64_t bytes) override {
    // Even where generated code takes addresses, hand-written and bundled code may take descriptors.
    const VkDeviceSize alignment = context_.physical.properties.core.limits.minStorageBufferOffsetAlignment;
    if ((whole.start + offset) % std::max<VkDeviceSize>(alignment, 1) != 0) return nullptr;
    return std::make_unique<VulkanMemory>(whole, offset, bytes);
  }

  void map(Memory& /*memory*/, Direction /*direction*/) override {}
  void unmap(Memory& /*memory*/) override {}

  Stream* side_stream() override {
    if (!side_ && context_.side_queue != VK_NULL_HANDLE) side_.emplace(context_, context_.side_queue);
    return side_ ? &*side_ : nullptr;
  }

  void copy(const Region& from, const Region& to, std::int64_t row_bytes, std::int64_t rows) override {
    commands_.copy(from, to, row_bytes, rows);
  }
  Mark mark() override { return commands_.mark(); }
  bool has_passed(Mark mark) override { return commands_.has_passed(mark); }
  void wait_for(Mark mark) override { commands_.wait_for(mark); }

  std::unique_ptr<Program> build(const KernelCode& code, std::string_view binary) override {
    return std::make_unique<Pipeline>(context_, code, binary);
  }

  void launch(const Dispatch& dispatch) override { record_dispatch(bind(next_for(dispatch), dispatch), dispatch); }

  void launch_all(std::span<const Dispatch> dispatches, std::unique_ptr<Recording>& recording) override {
    if (!recording) recording = std::make_unique<VulkanRecording>();
    static_cast<VulkanRecording&>(*recording)
        .launch_all(dispatches, context_, commands_, [this](VkCommandBuffer commands, const Dispatch& dispatch) {
          record_dispatch(bind(commands, dispatch), dispatch);
        });
  }

  double time(const Dispatch& dispatch) override {
    const std::uint32_t valid_bits = context_.physical.families[context_.family].timestampValidBits;
    if (valid_bits == 0) {
      // The host's clock also counts the submission.
      commands_.finish();
      launch(dispatch);
      const Stopwatch watch;
      commands_.finish();
      return watch.seconds();
    }
    if (!timestamps_) {
      auto info = blank<VkQueryPoolCreateInfo>(VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO);
      info.queryType = VK_QUERY_TYPE_TIMESTAMP;
      info.queryCount = 2;
      timestamps_ = context_.create("vkCreateQueryPool", vk_.vkCreateQueryPool, info, vk_.vkDestroyQueryPool);
    }
    VkCommandBuffer commands = bind(next_for(dispatch), dispatch);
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

  void fetch_faults(int /*first*/, int /*end*/) override {}

  FaultRecord fault(int slot) const override {
    FaultRecord record;
    std::memcpy(&record, fault_words_[slot].host, sizeof record);
    return record;
  }

  void clear_faults(int end) override { std::memset(fault_words_[0].host, 0, end * kMaxOffsetAlignment); }

  void offer() override { commands_.offer(); }
  void submit() override { commands_.submit(); }
  std::int64_t submissions() const override { return commands_.present_batch(); }

  void finish() override {
    commands_.finish();
    if (side_) side_->finish();
  }

 private:
  VkCommandBuffer next_for(const Dispatch& dispatch) {
    return commands_.next(VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, dispatch.seconds);
  }

  /// Records all that comes before the dispatch itself.
  VkCommandBuffer bind(VkCommandBuffer commands, const Dispatch& dispatch) {
    const auto& pipeline = static_cast<const Pipeline&>(*dispatch.program);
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
      ranges.push_back({buffer_of(*buffer), static_cast<VkDeviceSize>(buffer->start),
                        static_cast<VkDeviceSize>(std::min(buffer->capacity, max_bound_bytes()))});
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

  std::unique_ptr<const Context> owned_context_;
  const Context& context_;
  const DeviceFunctions& vk_;
  Allocator allocator_;
  std::vector<VulkanMemory> fault_words_;
  Owned<VkQueryPool> timestamps_;
  Commands commands_;
  std::optional<Commands> side_;
  Target target_;
};

}  // namespace

std::unique_ptr<Queue> open_queue(std::unique_ptr<const Context> context) {
  return std::make_unique<VulkanQueue>(std::move(context));
}

const Context& context_of(Queue& queue) { return static_cast<VulkanQueue&>(queue).context(); }

Commands& commands_of(Queue& queue) { return static_cast<VulkanQueue&>(queue).commands(); }

Allocator& allocator_of(Queue& queue) { return static_cast<VulkanQueue&>(queue).allocator(); }

}  // namespace lanecast::runtime::vulkan
