#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/vulkan/context.h"

namespace lanecast::runtime::vulkan {

class Allocator;

struct Semaphore {
  VkSemaphore handle = VK_NULL_HANDLE;
  std::optional<std::uint64_t> value;  ///< For a timeline semaphore.
};

/// Launches that have been recorded for good, with the barriers between them.
struct Stretch {
  Owned<VkCommandPool> pool;
  VkCommandBuffer buffer = VK_NULL_HANDLE;
  std::size_t launches = 0;
  double seconds = 0;
};

/// Records commands into a ring of batches, and submits them. Batches are numbered from 0 in their order, and
/// a mark is a count of them.
/// After a failure to submit or to wait, nobody knows which commands ran, so every later call throws.
class Commands final : public Stream {
 public:
  Commands(const Context& context, VkQueue queue);
  ~Commands() override;
  Commands(const Commands&) = delete;
  Commands& operator=(const Commands&) = delete;

  /// Where to record one command of this stage, which takes about `seconds`, after all before it.
  VkCommandBuffer next(VkPipelineStageFlags stage, double seconds);
  /// Runs the stretch after all before it, and keeps it for as long as the batch.
  void execute(std::shared_ptr<const Stretch> stretch);
  /// A set that lasts as long as the batch being recorded.
  VkDescriptorSet descriptor_set(VkDescriptorSetLayout layout, std::uint32_t buffers);

  /// The number of the batch being recorded, which is also how many were submitted.
  std::int64_t present_batch() const { return submitted_; }

  void copy(const Region& from, const Region& to, std::int64_t row_bytes, std::int64_t rows) override;
  void submit() override;
  Mark mark() override { return submitted_ + (commands_ > 0 ? 1 : 0); }
  bool has_passed(Mark mark) override;
  void wait_for(Mark mark) override;

  /// As `Queue`'s.
  void offer();
  void finish() { wait_for(mark()); }

  /// Later commands wait for the semaphore.
  void await(const Semaphore& semaphore);
  /// Submits the commands so far, to signal the semaphore when they end.
  void signal(const Semaphore& semaphore);

 private:
  struct Batch {
    std::vector<std::shared_ptr<const Stretch>> stretches;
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
  void wait_for_batch(std::int64_t number);
  void wait_until_idle() const;
  void check_queue(VkResult result, std::string_view function);

  const Context& context_;
  VkQueue queue_;
  std::array<Batch, 8> batches_;
  std::int64_t submitted_ = 0;
  std::int64_t ended_ = 0;
  std::string failure_;
  VkPipelineStageFlags last_stage_ = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;

  /// Of the batch being recorded.
  int commands_ = 0;
  double seconds_ = 0;
  std::uint32_t descriptors_left_ = 0;
  std::optional<Semaphore> awaited_;
  std::optional<Semaphore> signalled_;
};

/// Of a queue that `open_queue` gave.
const Context& context_of(Queue& queue);
Commands& commands_of(Queue& queue);
Allocator& allocator_of(Queue& queue);

}  // namespace lanecast::runtime::vulkan
