#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "runtime/vulkan/context.h"

namespace lanecast::runtime::vulkan {

/// Records commands into a ring of batches, and submits them. Batches are numbered from 0 in their order.
/// After a failure to submit or to wait, nobody knows which commands ran, so every later call throws.
class Commands {
 public:
  explicit Commands(const Context& context);
  ~Commands();
  Commands(const Commands&) = delete;
  Commands& operator=(const Commands&) = delete;

  /// Where to record one command of this stage, which takes about `seconds`, after all before it.
  VkCommandBuffer next(VkPipelineStageFlags stage, double seconds);
  /// A set that lasts as long as the batch being recorded.
  VkDescriptorSet descriptor_set(VkDescriptorSetLayout layout, std::uint32_t buffers);

  /// The number of the batch being recorded, which is also how many were submitted.
  std::int64_t present_batch() const { return submitted_; }

  /// As `Queue`'s.
  void offer();
  void submit();
  /// Waits for the batches before `end`, submitting the present one if it is among them.
  void wait_until(std::int64_t end);
  void finish() { wait_until(submitted_ + (commands_ > 0 ? 1 : 0)); }

 private:
  struct Batch {
    Owned<VkCommandPool> pool;
    VkCommandBuffer buffer = VK_NULL_HANDLE;
    Owned<VkFence> fence;
    std::vector<Owned<VkDescriptorPool>> descriptor_pools;
    std::size_t descriptor_pools_in_use = 0;
  };

  Batch& batch(std::int64_t number) { return batches_[number % batches_.size()]; }
  void begin();
  void barrier(VkPipelineStageFlags stages, VkAccessFlags accesses);
  bool has_ended(std::int64_t number);
  void wait_for(std::int64_t number);
  void check_queue(VkResult result, std::string_view function);

  const Context& context_;
  std::array<Batch, 8> batches_;
  std::int64_t submitted_ = 0;
  std::int64_t ended_ = 0;
  std::string failure_;
  VkPipelineStageFlags last_stage_ = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;

  /// Of the batch being recorded.
  int commands_ = 0;
  double seconds_ = 0;
  std::uint32_t descriptors_left_ = 0;
};

}  // namespace lanecast::runtime::vulkan
