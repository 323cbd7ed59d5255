// Whether a device can run code that was made for another target.

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/store/bundle.h"
#include "support/driver_faults.h"
#include "support/fail.h"
#include "support/named_targets.h"

namespace lanecast::runtime {
namespace {

/// Code for a target runs on any device that offers as much of each of these. The names are stored in bundles.
std::vector<Need> offers(const Target& target) {
  // Taken apart so that a new field does not compile until it is dealt with here. Leave one out of the list below only
  // if code is right whatever its value, or if `format` settles it.
  const auto& [name, format, spirv_version, cpu, compute_units, hardware, int8, int16, int64, float16, float64,
               storage8, storage16, exact_f16_conversion, fused_multiply_add, accurate_native_maths,
               nan_keeping_min_max, int64_atomics, shared_int64_atomics, float32_atomic_add, preserves_special_floats,
               float_controls2, preserves_subnormals, rounds_to_nearest, max_lanes, vector_bytes, bool_vectors,
               subgroup_size, matrix_shapes, known_matrix_layout, background_copies, background_products, box_copies,
               max_workgroup_threads, max_workgroup, max_groups, shared_bytes, max_buffer_bytes, buffer_addresses,
               max_buffers, argument_bytes, quirks, faults] = target;
  const auto& [loop_iteration_limit, inline_ptx, ptx_retarget, static_shared_bytes] = quirks;
  std::vector<Need> all = {
      {"SPIR-V version", format == CodeFormat::SpirV ? spirv_version : 0},
      {"i8", int8},
      {"i16", int16},
      {"i64", int64},
      {"f16", float16},
      {"f64", float64},
      {"8-bit storage", storage8},
      {"16-bit storage", storage16},
      {"exact f16 conversion", exact_f16_conversion},
      {"fused multiply-add", fused_multiply_add},
      {"i64 atomics", int64_atomics},
      {"shared i64 atomics", shared_int64_atomics},
      {"f32 atomic add", float32_atomic_add},
      {"f32 float controls", (preserves_special_floats & 32) != 0},
      {"f64 float controls", (preserves_special_floats & 64) != 0},
      {"float controls 2", float_controls2},
      {fmt::format("subnormal modes {}", preserves_subnormals), preserves_subnormals != 0},
      {fmt::format("rounding modes {}", rounds_to_nearest), rounds_to_nearest != 0},
      {fmt::format("subgroups of {}", subgroup_size), subgroup_size != 0},
      {"buffer addresses", buffer_addresses},
      {"shared bytes", shared_bytes},
      {"workgroups along x", max_groups[0]},
      {"workgroups along y", max_groups[1]},
      {"workgroups along z", max_groups[2]},
      {"threads in a workgroup", max_workgroup_threads},
      {"threads along x", max_workgroup[0]},
      {"threads along y", max_workgroup[1]},
      {"threads along z", max_workgroup[2]},
      {"buffers", max_buffers},
      {"argument bytes", argument_bytes},
      {"loop iterations", loop_iteration_limit != 0 ? loop_iteration_limit : INT64_MAX},
      {"PTX architecture", inline_ptx},
      {"PTX retargeting", ptx_retarget},
      {"static shared bytes", static_shared_bytes},
      {"NVIDIA's matrix layout", known_matrix_layout},
      {"accurate native maths", accurate_native_maths},
      {"NaN-keeping min and max", nan_keeping_min_max},
      {"background copies", background_copies},
      {"background products", background_products},
      {"box copies", box_copies},
  };
  // Code that does not avoid a fault needs a driver that is free of it.
  for (const DriverFault fault : possible_faults(format)) {
    all.push_back({fmt::format("a driver without the fault '{}'", name_of(fault)), !faults.has(fault)});
  }
  for (const MatrixShape& shape : matrix_shapes) {
    all.push_back({fmt::format("{}x{}x{} matrices of {} into {}", shape.m, shape.n, shape.k, name_of(shape.operand),
                               name_of(shape.accumulator))});
  }
  return all;
}

/// Lowers the limits whose use can be read off the code.
Target used_part(Target target, const Executable& executable) {
  target.max_workgroup_threads = target.max_buffers = 0;
  int argument_bytes = 0;
  target.max_workgroup = {};
  for (const KernelCode& kernel : executable.kernels) {
    const auto [x, y, z] = kernel.workgroup;
    target.max_workgroup_threads = std::max(target.max_workgroup_threads, x * y * z);
    for (std::size_t axis = 0; axis < 3; ++axis) {
      target.max_workgroup[axis] = std::max(target.max_workgroup[axis], kernel.workgroup[axis]);
    }
    // Under OpenCL the buffers count too. A block that has spilled leaves little, which is not worked out.
    const std::size_t handles = target.format == CodeFormat::OpenClC ? kernel.writes.size() * sizeof(std::uint64_t) : 0;
    argument_bytes =
        std::max(argument_bytes, kernel.arguments.spilled ? target.argument_bytes
                                                          : static_cast<int>(kernel.arguments.block_bytes + handles));
    if (kernel.arguments.by_address) continue;
    target.max_buffers =
        std::max(target.max_buffers, static_cast<int>(kernel.writes.size()) + kernel.arguments.spilled);
  }
  target.argument_bytes = std::min(target.argument_bytes, argument_bytes);
  std::array<std::int64_t, 3> groups = {};
  for (const Variant& variant : executable.plan.variants) {
    for (const Launch& launch : variant.launches) {
      for (std::size_t axis = 0; axis < 3; ++axis) {
        groups[axis] = std::max(groups[axis], launch.groups[axis].constant().value_or(target.max_groups[axis]));
      }
    }
  }
  target.max_groups = groups;
  return target;
}

}  // namespace

BundledVariant make_variant(const Target& target, Bindings bindings, Executable executable) {
  std::vector<Need> needs = offers(used_part(target, executable));
  std::erase_if(needs, [](const Need& need) { return need.amount == 0; });
  return {target.name, target.cpu, std::move(needs), std::move(bindings), std::move(executable)};
}

std::optional<std::string> unmet_need(const BundledVariant& variant, const Target& device) {
  if (variant.executable.format != device.format) return std::string(api_name(variant.executable.format));
  // Version 1 lists no faults, and its code for CPUs avoids none of a GPU's.
  if (variant.cpu && !device.cpu && device.faults != DriverFaults()) return "a CPU";
  const std::vector<Need> offered = offers(device);
  for (const Need& need : variant.needs) {
    const auto meets = [&](const Need& offer) { return offer.name == need.name && offer.amount >= need.amount; };
    if (std::any_of(offered.begin(), offered.end(), meets)) continue;
    return need.amount == 1 ? need.name : fmt::format("{}: {}", need.name, need.amount);
  }
  return std::nullopt;
}

}  // namespace lanecast::runtime
