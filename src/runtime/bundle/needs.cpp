// Whether a device can run code that was made for another target.

#include <algorithm>
#include <utility>

#include "runtime/bundle/bundle.h"
#include "support/fail.h"
#include "support/named_targets.h"

namespace lanecast::runtime {
namespace {

/// Code for a target runs on any device that offers as much of each of these. The names are stored in bundles.
std::vector<Need> offers(const Target& target) {
  const Quirks& quirks = target.quirks;
  std::vector<Need> all = {
      {"SPIR-V version", target.format == CodeFormat::SpirV ? target.spirv_version : 0},
      {"i8", target.int8},
      {"i16", target.int16},
      {"i64", target.int64},
      {"f16", target.float16},
      {"f64", target.float64},
      {"8-bit storage", target.storage8},
      {"16-bit storage", target.storage16},
      {"exact f16 conversion", target.exact_f16_conversion},
      {"fused multiply-add", target.fused_multiply_add},
      {"i64 atomics", target.int64_atomics},
      {"f32 atomic add", target.float32_atomic_add},
      {"f32 float controls", (target.preserves_special_floats & 32) != 0},
      {"f64 float controls", (target.preserves_special_floats & 64) != 0},
      {fmt::format("subgroups of {}", target.subgroup_size), target.subgroup_size != 0},
      {"buffer addresses", target.buffer_addresses},
      {"shared bytes", target.shared_bytes},
      {"workgroups along x", target.max_groups[0]},
      {"workgroups along y", target.max_groups[1]},
      {"workgroups along z", target.max_groups[2]},
      {"threads in a workgroup", target.max_workgroup_threads},
      {"threads along x", target.max_workgroup[0]},
      {"threads along y", target.max_workgroup[1]},
      {"threads along z", target.max_workgroup[2]},
      {"buffers", target.max_buffers},
      {"argument bytes", target.argument_bytes},
      {"loop iterations", quirks.loop_iteration_limit != 0 ? quirks.loop_iteration_limit : INT64_MAX},
      {"PTX architecture", quirks.inline_ptx},
      {"PTX retargeting", quirks.ptx_retarget},
      {"static shared bytes", quirks.static_shared_bytes},
      {"NVIDIA's matrix layout", quirks.known_matrix_layout},
      {"accurate native maths", quirks.accurate_native_maths},
  };
  for (const MatrixShape& shape : target.matrix_shapes) {
    all.push_back({fmt::format("{}x{}x{} matrices of {} into {}", shape.m, shape.n, shape.k, name_of(shape.operand),
                               name_of(shape.accumulator))});
  }
  return all;
}

/// Lowers the limits whose use can be read off the code.
Target used_part(Target target, const Executable& executable) {
  target.max_workgroup_threads = target.max_buffers = 0;
  target.max_workgroup = {};
  for (const KernelCode& kernel : executable.kernels) {
    const auto [x, y, z] = kernel.workgroup;
    target.max_workgroup_threads = std::max(target.max_workgroup_threads, x * y * z);
    for (std::size_t axis = 0; axis < 3; ++axis) {
      target.max_workgroup[axis] = std::max(target.max_workgroup[axis], kernel.workgroup[axis]);
    }
    if (kernel.arguments.by_address) continue;
    target.max_buffers =
        std::max(target.max_buffers, static_cast<int>(kernel.writes.size()) + kernel.arguments.spilled);
  }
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
  const std::vector<Need> offered = offers(device);
  for (const Need& need : variant.needs) {
    const auto meets = [&](const Need& offer) { return offer.name == need.name && offer.amount >= need.amount; };
    if (std::any_of(offered.begin(), offered.end(), meets)) continue;
    return need.amount == 1 ? need.name : fmt::format("{}: {}", need.name, need.amount);
  }
  return std::nullopt;
}

}  // namespace lanecast::runtime
