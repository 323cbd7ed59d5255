// What Vulkan has no query for: a device's design, by its maker, and its driver's faults.

#include <cstdint>
#include <thread>

#include "runtime/vulkan/physical_device.h"
#include "support/driver_faults.h"
#include "support/hardware.h"

namespace lanecast::runtime::vulkan {
namespace {

// PCI's numbers for the makers.
constexpr std::uint32_t kAmd = 0x1002;
constexpr std::uint32_t kImagination = 0x1010;
constexpr std::uint32_t kNvidia = 0x10DE;
constexpr std::uint32_t kArm = 0x13B5;
constexpr std::uint32_t kBroadcom = 0x14E4;
constexpr std::uint32_t kQualcomm = 0x5143;
constexpr std::uint32_t kIntel = 0x8086;

void set_design(Target& target, const Hardware& hardware, std::uint32_t compute_units) {
  target.hardware = hardware;
  if (compute_units > 0) target.compute_units = static_cast<int>(compute_units);
}

/// RDNA has subgroups of 32, and from its third generation dot products of mixed signs.
const Hardware& amd_design(const Properties& properties) {
  if (properties.subgroup_control.minSubgroupSize != 32) return hardware::kGcn;
  return properties.dot_products.integerDotProduct4x8BitPackedMixedSignednessAccelerated ? hardware::kRdna3
                                                                                         : hardware::kRdna2;
}

void add_design(const Properties& properties, Target& target) {
  if (target.cpu) return set_design(target, hardware::kCpu, std::thread::hardware_concurrency());
  switch (properties.core.vendorID) {
    case kNvidia: {
      // Only the data centre's chips hold 64 warps.
      const VkPhysicalDeviceShaderSMBuiltinsPropertiesNV& cores = properties.nvidia_cores;
      return set_design(target, cores.shaderWarpsPerSM < 64 ? hardware::kGeForce : hardware::kHopper,
                        cores.shaderSMCount);
    }
    case kAmd: {
      const VkPhysicalDeviceShaderCorePropertiesAMD& cores = properties.amd_cores;
      return set_design(target, amd_design(properties),
                        cores.shaderEngineCount * cores.shaderArraysPerEngineCount * cores.computeUnitsPerShaderArray);
    }
    case kIntel: {
      // Integrated parts have matrix units from Xe2 on, whose least subgroup is 16.
      const bool is_discrete = properties.core.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
      set_design(target, hardware::kXe, is_discrete ? 24 : 6);
      if (!is_discrete && properties.subgroup_control.minSubgroupSize < 16) target.hardware.matrix_multiply_adds = 0;
      return;
    }
    case kImagination:
    case kArm:
    case kBroadcom:
    case kQualcomm: return set_design(target, hardware::kMobile, 4);
    // An unknown maker's matrix units are taken at its word.
    default:
      if (!target.matrix_shapes.empty()) target.hardware.matrix_multiply_adds = 2 * target.hardware.f32_multiply_adds;
  }
}

void add_driver(const Properties& properties, Target& target) {
  using enum DriverFault;
  switch (properties.driver.driverID) {
    case VK_DRIVER_ID_NVIDIA_PROPRIETARY:
      target.fused_multiply_add = target.accurate_native_maths = true;
      target.known_matrix_layout = !target.matrix_shapes.empty();
      target.faults = nvidia_faults(CodeFormat::SpirV);
      target.float_controls2 = false;  // It keeps special values without, and its faults were found without.
      break;
    case VK_DRIVER_ID_MESA_LLVMPIPE:
      target.faults = {ZeroProducts};
      // Mesa 22 lacks this fault, and its idle lanes keep a loop going on the zeros that the workaround loads for them.
      if (VK_API_VERSION_MAJOR(properties.core.driverVersion) > 22) target.faults.add({UniformLoads});
      target.quirks.loop_iteration_limit =
          llvmpipe_loop_limit(static_cast<int>(VK_API_VERSION_MAJOR(properties.core.driverVersion)),
                              static_cast<int>(VK_API_VERSION_MINOR(properties.core.driverVersion)));
      break;
    // These round integers to nearest, and apply float controls to every instruction.
    case VK_DRIVER_ID_MESA_RADV:
      // Mesa 22's compiler leaves half of RDNA 3's registers unused.
      if (target.hardware == hardware::kRdna3 && VK_API_VERSION_MAJOR(properties.core.driverVersion) < 23)
        target.hardware.thread_registers = 128;
      [[fallthrough]];
    case VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA: target.faults = {RoughF64Division}; break;
    // Of any other, nothing is assumed that Vulkan does not promise.
    default:
      target.faults = {RoughF64Division, TruncatedIntegers};
      if (!target.float_controls2) target.faults.add({LooseFunctions});
  }
}

}  // namespace

void add_known_traits(const PhysicalDevice& device, Target& target) {
  add_design(device.properties, target);
  // Some drivers offer matrices on any chip, and emulate them more slowly than a plain product runs.
  if (!target.cpu && target.hardware.matrix_multiply_adds == 0) target.matrix_shapes.clear();
  add_driver(device.properties, target);
}

}  // namespace lanecast::runtime::vulkan
