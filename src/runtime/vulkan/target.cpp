// From a device's features to a `Target`, and back to the features that must be enabled for it.

#include <algorithm>
#include <optional>

#include "runtime/vulkan/physical_device.h"

namespace lanecast::runtime::vulkan {
namespace {

/// With addresses there is no limit but that of a block that spills.
constexpr int kMaxBuffers = 1024;

int clamped(std::uint64_t value, int limit = INT32_MAX) {
  return static_cast<int>(std::min<std::uint64_t>(value, limit));
}

void read_types(const PhysicalDevice& device, Target& target) {
  const Features& features = device.features;
  target.int8 = features.float16_int8.shaderInt8;
  target.int16 = features.core.features.shaderInt16;
  target.int64 = features.core.features.shaderInt64;
  target.float16 = features.float16_int8.shaderFloat16;
  target.float64 = features.core.features.shaderFloat64;
  target.storage8 = features.storage8.storageBuffer8BitAccess;
  target.storage16 = features.storage16.storageBuffer16BitAccess;
  target.int64_atomics = target.int64 && features.atomic_int64.shaderBufferInt64Atomics;
  target.shared_int64_atomics = target.int64_atomics && features.atomic_int64.shaderSharedInt64Atomics;
  const VkPhysicalDeviceShaderAtomicFloatFeaturesEXT& floats = features.atomic_float;
  target.float32_atomic_add = floats.shaderBufferFloat32AtomicAdd && floats.shaderSharedFloat32AtomicAdd &&
                              floats.shaderBufferFloat32Atomics && floats.shaderSharedFloat32Atomics;
  target.buffer_addresses = features.addresses.bufferDeviceAddress && target.int64;
}

int widths_with(VkBool32 half, VkBool32 single, VkBool32 twice) {
  return (half ? 16 : 0) | (single ? 32 : 0) | (twice ? 64 : 0);
}

/// The widths to ask a mode for, so that `wanted` has it wherever it is `offered` for all that are tied to it.
int widths_to_ask(int wanted, int offered, VkShaderFloatControlsIndependence independence) {
  if (independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL) return wanted & offered;
  const int tied = independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE ? 16 | 32 | 64 : 16 | 64;
  return wanted != 0 && (offered & tied) == tied ? tied : 0;
}

void read_float_controls(const PhysicalDevice& device, Target& target) {
  const VkPhysicalDeviceFloatControlsProperties& controls = device.properties.float_controls;
  const int present = widths_with(target.float16, VK_TRUE, target.float64);
  const int specials =
      widths_with(controls.shaderSignedZeroInfNanPreserveFloat16, controls.shaderSignedZeroInfNanPreserveFloat32,
                  controls.shaderSignedZeroInfNanPreserveFloat64);
  const int subnormals = widths_with(controls.shaderDenormPreserveFloat16, controls.shaderDenormPreserveFloat32,
                                     controls.shaderDenormPreserveFloat64);
  const int nearest = widths_with(controls.shaderRoundingModeRTEFloat16, controls.shaderRoundingModeRTEFloat32,
                                  controls.shaderRoundingModeRTEFloat64);
  target.preserves_special_floats = specials & present & (32 | 64);
  target.float_controls2 = device.features.float_controls2.shaderFloatControls2 && (specials & present) == present;
  target.preserves_subnormals = widths_to_ask(present & (16 | 64), subnormals, controls.denormBehaviorIndependence);
  target.rounds_to_nearest = widths_to_ask(present & 16, nearest, controls.roundingModeIndependence);
  target.exact_f16_conversion = (present & specials & target.preserves_subnormals & target.rounds_to_nearest & 16) != 0;
}

void read_limits(const PhysicalDevice& device, Target& target) {
  const Properties& properties = device.properties;
  const VkPhysicalDeviceLimits& limits = properties.core.limits;
  target.max_workgroup_threads = clamped(limits.maxComputeWorkGroupInvocations);
  for (int axis = 0; axis < 3; ++axis) {
    target.max_workgroup[axis] = clamped(limits.maxComputeWorkGroupSize[axis]);
    target.max_groups[axis] = clamped(limits.maxComputeWorkGroupCount[axis]);
  }
  const VkPhysicalDeviceSubgroupSizeControlProperties& control = properties.subgroup_control;
  if (target.subgroup_size != 0 && control.minSubgroupSize != control.maxSubgroupSize) {
    const std::uint64_t in_subgroups = std::uint64_t{control.maxComputeWorkgroupSubgroups} * target.subgroup_size;
    target.max_workgroup_threads = clamped(in_subgroups, target.max_workgroup_threads);
  }
  target.shared_bytes = limits.maxComputeSharedMemorySize;
  target.argument_bytes = clamped(limits.maxPushConstantsSize);

  VkDeviceSize largest = local_memory_bytes(device);
  // Vulkan says only that larger allocations may fail. NVIDIA reports 4 GiB, and makes them up to its whole memory.
  if (properties.driver.driverID != VK_DRIVER_ID_NVIDIA_PROPRIETARY || properties.maintenance4.maxBufferSize == 0) {
    largest = std::min(largest, properties.maintenance3.maxMemoryAllocationSize);
  }
  if (properties.maintenance4.maxBufferSize != 0) largest = std::min(largest, properties.maintenance4.maxBufferSize);
  target.max_buffers = kMaxBuffers;
  if (!target.buffer_addresses) {
    largest = std::min<VkDeviceSize>(largest, limits.maxStorageBufferRange);
    target.max_buffers = clamped(limits.maxPerStageDescriptorStorageBuffers, kMaxBuffers);
  }
  target.max_buffer_bytes = static_cast<std::int64_t>(largest / kBufferAlignment * kBufferAlignment);
}

/// 0 unless a pipeline can be given full subgroups of one known size, for every type.
int subgroup_size(const PhysicalDevice& device) {
  constexpr VkSubgroupFeatureFlags kOperations =
      VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_VOTE_BIT | VK_SUBGROUP_FEATURE_ARITHMETIC_BIT |
      VK_SUBGROUP_FEATURE_BALLOT_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT;
  const VkPhysicalDeviceSubgroupProperties& subgroups = device.properties.subgroups;
  const VkPhysicalDeviceSubgroupSizeControlProperties& control = device.properties.subgroup_control;
  const Features& features = device.features;
  if (!(subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) ||
      (subgroups.supportedOperations & kOperations) != kOperations ||
      !features.subgroup_types.shaderSubgroupExtendedTypes || !features.subgroup_control.computeFullSubgroups) {
    return 0;
  }
  const bool can_require = features.subgroup_control.subgroupSizeControl &&
                           (control.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT);
  if (!can_require) return control.minSubgroupSize == control.maxSubgroupSize ? clamped(subgroups.subgroupSize) : 0;
  // Of several sizes: RDNA runs 32 natively, and 64 in two passes. Intel offers 8 or 16 to 32, and its threads share a
  // fixed set of registers, so that 32 leaves each too few.
  const std::uint32_t wanted = control.minSubgroupSize <= 16 && control.maxSubgroupSize == 32 ? 16 : 32;
  return clamped(std::clamp(wanted, control.minSubgroupSize, control.maxSubgroupSize));
}

std::optional<MatrixShape> matrix_shape(const VkCooperativeMatrixPropertiesKHR& matrix, const PhysicalDevice& device,
                                        const Target& target) {
  using enum ScalarType;
  if (matrix.scope != VK_SCOPE_SUBGROUP_KHR || matrix.saturatingAccumulation || matrix.AType != matrix.BType ||
      matrix.CType != matrix.ResultType) {
    return std::nullopt;
  }
  const auto is = [&](VkComponentTypeKHR operand, VkComponentTypeKHR accumulator) {
    return matrix.AType == operand && matrix.CType == accumulator;
  };
  const auto shape = [&](ScalarType operand, ScalarType accumulator) {
    return MatrixShape{clamped(matrix.MSize), clamped(matrix.NSize), clamped(matrix.KSize), operand, accumulator};
  };
  const VkPhysicalDeviceShaderBfloat16FeaturesKHR& bfloat16 = device.features.bfloat16;
  const bool has_bfloat16 = bfloat16.shaderBFloat16Type && bfloat16.shaderBFloat16CooperativeMatrix;
  if (is(VK_COMPONENT_TYPE_FLOAT16_KHR, VK_COMPONENT_TYPE_FLOAT32_KHR) && target.float16) return shape(F16, F32);
  if (is(VK_COMPONENT_TYPE_BFLOAT16_KHR, VK_COMPONENT_TYPE_FLOAT32_KHR) && has_bfloat16) return shape(BF16, F32);
  if (is(VK_COMPONENT_TYPE_SINT8_KHR, VK_COMPONENT_TYPE_SINT32_KHR) && target.int8) return shape(I8, I32);
  return std::nullopt;
}

void read_matrices(const PhysicalDevice& device, Target& target) {
  const VkPhysicalDeviceVulkanMemoryModelFeatures& model = device.features.memory_model;
  if (target.subgroup_size == 0 || !model.vulkanMemoryModel || !model.vulkanMemoryModelDeviceScope) return;
  for (const VkCooperativeMatrixPropertiesKHR& matrix : device.matrices) {
    if (const std::optional<MatrixShape> shape = matrix_shape(matrix, device, target)) {
      target.matrix_shapes.push_back(*shape);
    }
  }
}

}  // namespace

Target read_target(const PhysicalDevice& device) {
  Target target;
  target.name = device.properties.core.deviceName;
  target.spirv_version = device.properties.core.apiVersion >= VK_API_VERSION_1_2 ? 14 : 13;
  target.cpu = device.properties.core.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  target.subgroup_size = subgroup_size(device);
  read_types(device, target);
  read_float_controls(device, target);
  read_limits(device, target);
  read_matrices(device, target);
  add_known_traits(device, target);
  return target;
}

Requirements requirements_of(const Target& target, const PhysicalDevice& device) {
  Requirements needs;
  Features& features = needs.features;
  const auto enable = [&](bool wanted, const char* extension, auto&... flags) {
    if (!wanted) return;
    if (extension) needs.extensions.emplace(extension);
    ((flags = VK_TRUE), ...);
  };
  const bool subgroups = target.subgroup_size > 0;
  const bool matrices = !target.matrix_shapes.empty();
  const bool bfloat16 = std::any_of(target.matrix_shapes.begin(), target.matrix_shapes.end(),
                                    [](const MatrixShape& shape) { return shape.operand == ScalarType::BF16; });

  enable(target.int8, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME, features.float16_int8.shaderInt8);
  enable(target.int16, nullptr, features.core.features.shaderInt16);
  enable(target.int64, nullptr, features.core.features.shaderInt64);
  enable(target.float16, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME, features.float16_int8.shaderFloat16);
  enable(target.float64, nullptr, features.core.features.shaderFloat64);
  enable(target.storage8, VK_KHR_8BIT_STORAGE_EXTENSION_NAME, features.storage8.storageBuffer8BitAccess);
  enable(target.storage16, nullptr, features.storage16.storageBuffer16BitAccess);
  enable(target.int64_atomics, VK_KHR_SHADER_ATOMIC_INT64_EXTENSION_NAME,
         features.atomic_int64.shaderBufferInt64Atomics);
  enable(target.shared_int64_atomics, nullptr, features.atomic_int64.shaderSharedInt64Atomics);
  enable(target.float32_atomic_add, VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME,
         features.atomic_float.shaderBufferFloat32AtomicAdd, features.atomic_float.shaderSharedFloat32AtomicAdd,
         features.atomic_float.shaderBufferFloat32Atomics, features.atomic_float.shaderSharedFloat32Atomics);
  enable(device.has(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME), VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME);
  enable(target.float_controls2, VK_KHR_SHADER_FLOAT_CONTROLS_2_EXTENSION_NAME,
         features.float_controls2.shaderFloatControls2);
  // A device that is layered over another API must be told that we know.
  constexpr const char* kPortabilitySubset = "VK_KHR_portability_subset";
  enable(device.has(kPortabilitySubset), kPortabilitySubset);
  for (const char* sharing : {VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME, VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME}) {
    enable(device.has(sharing), sharing);
  }
  enable(target.buffer_addresses, VK_KHR_BUFFER_DEVICE_ADDRESS_EXTENSION_NAME, features.addresses.bufferDeviceAddress);
  enable(subgroups, VK_KHR_SHADER_SUBGROUP_EXTENDED_TYPES_EXTENSION_NAME,
         features.subgroup_types.shaderSubgroupExtendedTypes);
  enable(subgroups, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, features.subgroup_control.computeFullSubgroups);
  enable(subgroups && device.features.subgroup_control.subgroupSizeControl, nullptr,
         features.subgroup_control.subgroupSizeControl);
  enable(matrices, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME, features.matrices.cooperativeMatrix);
  enable(matrices, VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME, features.memory_model.vulkanMemoryModel,
         features.memory_model.vulkanMemoryModelDeviceScope);
  enable(bfloat16, VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME, features.bfloat16.shaderBFloat16Type,
         features.bfloat16.shaderBFloat16CooperativeMatrix);
  enable(target.cpu && device.has(VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME),
         VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME);
  return needs;
}

}  // namespace lanecast::runtime::vulkan
