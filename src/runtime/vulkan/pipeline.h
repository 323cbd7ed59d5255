#pragma once

#include <string>
#include <string_view>

#include "runtime/vulkan/context.h"

namespace lanecast::runtime::vulkan {

class Pipeline final : public Program {
 public:
  Pipeline(const Context& context, const KernelCode& code, std::string_view binary);

  std::string binary() const override;

  VkPipeline handle() const { return pipeline_.get(); }
  VkPipelineLayout layout() const { return layout_.get(); }
  /// Null if the kernel binds no buffers.
  VkDescriptorSetLayout set_layout() const { return set_layout_.get(); }

 private:
  void make_layout(const KernelCode& code);
  void make_pipeline(const KernelCode& code);

  const Context& context_;
  /// One for each pipeline, so that the disk cache can keep and evict each by itself.
  Owned<VkPipelineCache> cache_;
  Owned<VkDescriptorSetLayout> set_layout_;
  Owned<VkPipelineLayout> layout_;
  Owned<VkPipeline> pipeline_;
};

}  // namespace lanecast::runtime::vulkan
