#include "support/named_targets.h"

#include <cstdint>
#include <utility>

#include "support/driver_faults.h"
#include "support/fail.h"
#include "support/hardware.h"

namespace lanecast {
namespace {

constexpr std::int64_t kKiB = 1024;
constexpr std::int64_t kGiB = kKiB * kKiB * kKiB;

void add_every_integer(Target& target) {
  target.int8 = target.int16 = target.int64 = true;
  target.storage8 = target.storage16 = true;
}

Target minimal(CodeFormat format) {
  Target target;
  target.format = format;
  if (format == CodeFormat::OpenClC) {
    target.max_lanes = 16;
    target.bool_vectors = false;
    target.argument_bytes = 256;
  } else {
    target.quirks.loop_iteration_limit = llvmpipe_loop_limit(22, 3);
    target.faults = {DriverFault::ZeroProducts};
  }
  return target;
}

Target portable(CodeFormat format) {
  Target target = minimal(format);
  add_every_integer(target);
  target.float64 = true;
  target.max_workgroup_threads = 256;
  target.max_workgroup = {256, 256, 64};
  // GPUs with all these types are desktops', whose threads have at least this many registers.
  target.hardware.registers = 65536;
  target.hardware.thread_registers = 144;
  target.shared_bytes = 32 * kKiB;
  if (format == CodeFormat::OpenClC) {
    target.exact_f16_conversion = true;
    target.max_groups = {INT32_MAX, 65535, 65535};
    target.max_buffer_bytes = 1024 * kGiB;
    target.max_buffers = 120;
    target.argument_bytes = 1024;
  } else {
    target.max_buffer_bytes = 4 * kGiB - kKiB;
    target.max_buffers = 16;
  }
  return target;
}

Target cpu(CodeFormat format) {
  Target target = portable(format);
  target.cpu = true;
  target.compute_units = 8;
  target.hardware = hardware::kCpu;
  if (format == CodeFormat::OpenClC) {
    target.fused_multiply_add = true;
    target.int64_atomics = target.shared_int64_atomics = true;
    target.max_workgroup_threads = 4096;
    target.max_workgroup = {4096, 4096, 4096};
  } else {
    target.float16 = true;
    target.faults.add({DriverFault::UniformLoads});
    target.subgroup_size = 8;
    target.max_workgroup_threads = 1024;
    target.max_workgroup = {1024, 1024, 1024};
    target.max_buffer_bytes = 2 * kGiB;
    target.buffer_addresses = true;
    target.max_buffers = 1024;
  }
  return target;
}

Target h100(CodeFormat format) {
  using enum ScalarType;
  Target target = portable(format);
  target.compute_units = 132;
  target.exact_f16_conversion = true;
  target.fused_multiply_add = true;
  target.int64_atomics = target.shared_int64_atomics = true;
  target.float32_atomic_add = true;
  target.subgroup_size = 32;
  target.max_workgroup_threads = 1024;
  target.max_workgroup = {1024, 1024, 64};
  target.max_groups = {INT32_MAX, 65535, 65535};
  target.shared_bytes = 48 * kKiB;
  target.max_buffer_bytes = 16 * kGiB;
  target.accurate_native_maths = target.known_matrix_layout = true;
  target.hardware = hardware::kHopper;
  target.quirks = {};
  target.faults = nvidia_faults(format);
  if (format == CodeFormat::OpenClC) {
    target.background_copies = target.background_products = target.nan_keeping_min_max = true;
    target.box_copies = true;
    target.quirks.inline_ptx = 90;
    target.quirks.ptx_retarget = true;
    target.quirks.static_shared_bytes = 226 * kKiB;
    target.matrix_shapes = {
        {16, 16, 16, F16, F32}, {16, 16, 16, BF16, F32}, {16, 16, 32, I8, I32}, {16, 16, 8, F64, F64}};
  } else {
    target.float16 = true;
    target.preserves_special_floats = 32 | 64;
    target.preserves_subnormals = target.rounds_to_nearest = 16;
    target.spirv_version = 14;
    target.buffer_addresses = true;
    target.max_buffers = 1024;
    target.argument_bytes = 256;
    target.matrix_shapes = {
        {16, 16, 16, F16, F32}, {16, 8, 16, F16, F32}, {16, 16, 16, BF16, F32}, {16, 16, 32, I8, I32}};
  }
  return target;
}

Target geforce(CodeFormat format) {
  Target target = h100(format);
  target.compute_units = 46;
  target.hardware = hardware::kGeForce;
  target.max_buffer_bytes = 2 * kGiB;
  target.background_products = target.box_copies = false;
  if (format == CodeFormat::OpenClC) {
    target.quirks = {.inline_ptx = 86};
    std::erase_if(target.matrix_shapes, [](const MatrixShape& shape) { return shape.operand == ScalarType::F64; });
    target.shared_bytes -= kNvidiaReservedSharedBytes;
  }
  return target;
}

/// What Mesa's drivers for AMD and Intel have in common.
Target desktop_under_mesa(const Hardware& hardware, int compute_units, int subgroup_size) {
  Target target = portable(CodeFormat::SpirV);
  target.hardware = hardware;
  target.compute_units = compute_units;
  target.subgroup_size = subgroup_size;
  target.spirv_version = 14;
  target.float16 = target.exact_f16_conversion = target.buffer_addresses = true;
  target.max_workgroup_threads = 1024;
  target.max_workgroup = {1024, 1024, 1024};
  target.max_buffers = 1024;
  target.quirks = {};
  target.faults = {DriverFault::RoughF64Division};
  return target;
}

Target radeon(const Hardware& hardware, int compute_units) {
  Target target = desktop_under_mesa(hardware, compute_units, 32);
  target.int64_atomics = target.shared_int64_atomics = true;
  target.preserves_special_floats = 32 | 64;
  target.preserves_subnormals = target.rounds_to_nearest = 16 | 64;
  target.shared_bytes = 64 * kKiB;
  return target;
}

Target rdna3() {
  using enum ScalarType;
  Target target = radeon(hardware::kRdna3, 96);
  target.matrix_shapes = {{16, 16, 16, F16, F32}, {16, 16, 16, I8, I32}};
  return target;
}

Target arc() {
  using enum ScalarType;
  Target target = desktop_under_mesa(hardware::kXe, 32, 16);
  target.float64 = false;
  target.int64_atomics = true;
  target.preserves_special_floats = 32;
  target.preserves_subnormals = 16;
  target.rounds_to_nearest = 16 | 32 | 64;
  target.matrix_shapes = {{8, 8, 16, F16, F32}, {8, 8, 32, I8, I32}};
  return target;
}

Target mobile() {
  using enum DriverFault;
  Target target;
  target.hardware = hardware::kMobile;
  target.compute_units = 2;
  target.max_workgroup_threads = 256;
  target.max_workgroup = {256, 256, 64};
  target.max_buffers = 16;
  target.faults = {RoughF64Division, TruncatedIntegers, LooseFunctions};
  return target;
}

std::string whole_name(std::string_view family, CodeFormat format) {
  return fmt::format("{}-{}", family, api_name(format));
}

}  // namespace

std::string_view api_name(CodeFormat format) { return format == CodeFormat::OpenClC ? "opencl" : "vulkan"; }

std::vector<NamedTarget> named_targets() {
  using enum CodeFormat;
  std::vector<NamedTarget> all;
  const auto add = [&](std::string_view family, Target target, std::string description) {
    target.name = whole_name(family, target.format);
    all.push_back({std::move(target), std::move(description)});
  };
  add("portable", portable(OpenClC), "OpenCL C 1.2 with f64");
  add("portable", portable(SpirV), "Vulkan 1.1 with 8-, 16- and 64-bit integers, f64 and 16 storage buffers");
  add("minimal", minimal(OpenClC), "OpenCL C 1.2 with 32-bit types alone, 4 buffers, 65,535 workgroups an axis");
  add("minimal", minimal(SpirV), "Vulkan 1.1 with 32-bit types alone, 4 buffers, 65,535 workgroups an axis");
  add("cpu", cpu(OpenClC), "a CPU under PoCL");
  add("cpu", cpu(SpirV), "a CPU under lavapipe, with subgroups of 8");
  add("h100", h100(OpenClC), "an NVIDIA H100, with inline PTX");
  add("h100", h100(SpirV), "an NVIDIA H100, with cooperative matrices");
  add("geforce", geforce(OpenClC), "an NVIDIA GeForce RTX from the 30 series on, with inline PTX");
  add("geforce", geforce(SpirV), "an NVIDIA GeForce RTX from the 30 series on, with cooperative matrices");
  add("rdna2", radeon(hardware::kRdna2, 80), "an AMD Radeon RX 6000 under RADV");
  add("rdna3", rdna3(), "an AMD Radeon RX 7000 under RADV, with cooperative matrices");
  add("arc", arc(), "an Intel Arc A-series under ANV, with cooperative matrices and no f64");
  add("mobile", mobile(), "a small mobile GPU: Vulkan 1.1 with 32-bit types alone");
  return all;
}

Target named_target(std::string_view name) {
  std::string known;
  for (const NamedTarget& named : named_targets()) {
    if (named.target.name == name) return named.target;
    known += (known.empty() ? "" : ", ") + named.target.name;
  }
  fail(ErrorKind::Usage, "there is no target '{}'; the targets are {}", name, known);
}

Target named_target(std::string_view family, CodeFormat format) { return named_target(whole_name(family, format)); }

}  // namespace lanecast
