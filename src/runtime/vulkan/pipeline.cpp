#include "runtime/vulkan/pipeline.h"

#include <fmt/core.h>

#include <cstring>
#include <vector>

namespace lanecast::runtime::vulkan {
namespace {

constexpr std::uint32_t kSpirvMagic = 0x07230203;

/// A driver would silently ignore data from another version of itself, and compile.
bool fits_driver(std::string_view binary, const VkPhysicalDeviceProperties& device) {
  VkPipelineCacheHeaderVersionOne header{};
  if (binary.size() <= sizeof header) return false;
  std::memcpy(&header, binary.data(), sizeof header);
  return header.vendorID == device.vendorID && header.deviceID == device.deviceID &&
         std::memcmp(header.pipelineCacheUUID, device.pipelineCacheUUID, VK_UUID_SIZE) == 0;
}

Owned<VkShaderModule> make_module(const Context& context, std::string_view code) {
  std::vector<std::uint32_t> words(code.size() / sizeof(std::uint32_t));
  if (!words.empty()) std::memcpy(words.data(), code.data(), words.size() * sizeof(std::uint32_t));
  if (words.empty() || code.size() % sizeof(std::uint32_t) != 0 || words[0] != kSpirvMagic) {
    throw DriverError("its code is not SPIR-V");
  }
  auto info = blank<VkShaderModuleCreateInfo>(VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO);
  info.codeSize = code.size();
  info.pCode = words.data();
  return context.create("vkCreateShaderModule", context.vk.vkCreateShaderModule, info,
                        context.vk.vkDestroyShaderModule);
}

}  // namespace

Pipeline::Pipeline(const Context& context, const KernelCode& code, std::string_view binary) : context_(context) {
  auto info = blank<VkPipelineCacheCreateInfo>(VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO);
  from_binary = fits_driver(binary, context.physical.properties.core);
  if (from_binary) {
    info.initialDataSize = binary.size();
    info.pInitialData = binary.data();
  }
  compiles_at_launch = context.physical.properties.driver.driverID == VK_DRIVER_ID_MESA_LLVMPIPE;
  cache_ = context.create("vkCreatePipelineCache", context.vk.vkCreatePipelineCache, info,
                          context.vk.vkDestroyPipelineCache);
  make_layout(code);
  make_pipeline(code);
}

std::string Pipeline::binary() const {
  std::size_t size = 0;
  if (context_.vk.vkGetPipelineCacheData(context_.device, cache_.get(), &size, nullptr) != VK_SUCCESS) return {};
  std::string data(size, '\0');
  if (context_.vk.vkGetPipelineCacheData(context_.device, cache_.get(), &size, data.data()) != VK_SUCCESS) return {};
  data.resize(size);
  return fits_driver(data, context_.physical.properties.core) ? data : std::string();
}

void Pipeline::make_layout(const KernelCode& code) {
  const DeviceFunctions& vk = context_.vk;
  const VkPhysicalDeviceLimits& limits = context_.physical.properties.core.limits;
  const ArgumentLayout& arguments = code.arguments;
  const std::size_t bound = arguments.by_address ? 0 : code.writes.size() + (arguments.spilled ? 1 : 0);
  VkPushConstantRange constants = {VK_SHADER_STAGE_COMPUTE_BIT, 0, arguments.block_bytes};
  if (arguments.spilled) constants.size = arguments.by_address ? sizeof(VkDeviceAddress) : 0;
  if (bound > limits.maxPerStageDescriptorStorageBuffers || constants.size > limits.maxPushConstantsSize) {
    throw DriverError(
        fmt::format("it needs {} storage buffers and {} bytes of constants, and the device allows {} and {}", bound,
                    constants.size, limits.maxPerStageDescriptorStorageBuffers, limits.maxPushConstantsSize));
  }

  if (bound > 0) {
    std::vector<VkDescriptorSetLayoutBinding> bindings;
    for (std::uint32_t i = 0; i < bound; ++i) {
      bindings.push_back({i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, nullptr});
    }
    auto info = blank<VkDescriptorSetLayoutCreateInfo>(VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO);
    info.bindingCount = static_cast<std::uint32_t>(bound);
    info.pBindings = bindings.data();
    set_layout_ = context_.create("vkCreateDescriptorSetLayout", vk.vkCreateDescriptorSetLayout, info,
                                  vk.vkDestroyDescriptorSetLayout);
  }
  VkDescriptorSetLayout set = set_layout_.get();
  auto info = blank<VkPipelineLayoutCreateInfo>(VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO);
  info.setLayoutCount = bound > 0 ? 1 : 0;
  info.pSetLayouts = &set;
  info.pushConstantRangeCount = constants.size > 0 ? 1 : 0;
  info.pPushConstantRanges = &constants;
  layout_ = context_.create("vkCreatePipelineLayout", vk.vkCreatePipelineLayout, info, vk.vkDestroyPipelineLayout);
}

void Pipeline::make_pipeline(const KernelCode& code) {
  const Owned<VkShaderModule> shader = make_module(context_, code.code);
  auto info = blank<VkComputePipelineCreateInfo>(VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO);
  info.flags = VK_PIPELINE_CREATE_DISPATCH_BASE_BIT;
  info.layout = layout_.get();
  info.stage.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO;
  info.stage.stage = VK_SHADER_STAGE_COMPUTE_BIT;
  info.stage.module = shader.get();
  info.stage.pName = code.entry.c_str();

  auto size = blank<VkPipelineShaderStageRequiredSubgroupSizeCreateInfo>(
      VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO);
  if (code.subgroup_size > 0) {
    const VkPhysicalDeviceSubgroupSizeControlProperties& control = context_.physical.properties.subgroup_control;
    size.requiredSubgroupSize = code.subgroup_size;
    if (control.minSubgroupSize != control.maxSubgroupSize) chain(info.stage, size);
    // Vulkan lets a pipeline ask for this only if subgroups tile the first axis.
    if (code.workgroup[0] % code.subgroup_size == 0) {
      info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    }
  }
  VkPipeline pipeline = VK_NULL_HANDLE;
  check(context_.vk.vkCreateComputePipelines(context_.device, cache_.get(), 1, &info, nullptr, &pipeline),
        "vkCreateComputePipelines");
  pipeline_ = {context_.device, pipeline, context_.vk.vkDestroyPipeline};
}

}  // namespace lanecast::runtime::vulkan
