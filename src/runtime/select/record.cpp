#include "runtime/select/record.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "runtime/store/store.h"
#include "support/driver_faults.h"

namespace lanecast::runtime {
namespace {

/// All of a target that `capabilities` leaves out.
std::string describe_limits(const Target& target) {
  const Quirks& quirks = target.quirks;
  const Hardware& hardware = target.hardware;
  std::vector<std::string_view> faults;
  for (const DriverFault fault : possible_faults(target.format)) {
    if (target.faults.has(fault)) faults.push_back(name_of(fault));
  }
  return fmt::format(
      "{} {} {}",
      std::tie(target.spirv_version, target.cpu, target.compute_units, target.exact_f16_conversion,
               target.accurate_native_maths, target.nan_keeping_min_max, target.shared_int64_atomics,
               target.preserves_special_floats, target.float_controls2, target.preserves_subnormals,
               target.rounds_to_nearest, target.max_lanes, target.vector_bytes, target.bool_vectors,
               target.known_matrix_layout, target.background_copies, target.background_products, target.box_copies,
               target.max_workgroup_threads, target.max_workgroup, target.max_groups, target.shared_bytes,
               target.max_buffer_bytes, target.max_buffers, target.argument_bytes, quirks.loop_iteration_limit,
               quirks.ptx_retarget, quirks.static_shared_bytes),
      std::tie(hardware.cycles_per_second, hardware.cache_bytes, hardware.f32_multiply_adds, hardware.f64_multiply_adds,
               hardware.matrix_multiply_adds, hardware.memory_bytes, hardware.registers, hardware.resident_threads,
               hardware.shared_bytes, hardware.thread_registers),
      faults);
}

}  // namespace

std::string_view name_of(Api api) {
  constexpr std::array<std::string_view, 3> kNames = {"vulkan", "opencl", "host"};
  return kNames.at(static_cast<std::size_t>(api));
}

std::string_view name_of(DeviceType type) {
  constexpr std::array<std::string_view, 7> kNames = {"discrete", "integrated", "virtual",    "cpu",
                                                      "other",    "host",       "accelerator"};
  return kNames.at(static_cast<std::size_t>(type));
}

std::string DeviceRecord::id() const {
  if (api == Api::Host || index < 0) return std::string(name_of(api));
  return fmt::format("{}:{}", name_of(api), index);
}

std::string DeviceRecord::label() const { return fmt::format("{} ({})", id(), name); }

std::string DeviceRecord::fingerprint() const {
  std::string offered;
  for (const std::string& capability : capabilities(target)) offered += capability + ",";
  return digest({name_of(api), name, driver, offered, describe_limits(target)});
}

std::vector<std::string> capabilities(const Target& target) {
  std::vector<std::string> words;
  const auto add = [&](bool present, std::string word) {
    if (present) words.push_back(std::move(word));
  };
  add(target.int8, "i8");
  add(target.int16, "i16");
  add(target.int64, "i64");
  add(target.float16, "f16");
  add(target.float64, "f64");
  add(target.storage8, "8-bit storage");
  add(target.storage16, "16-bit storage");
  add(target.fused_multiply_add, "fma");
  add(target.int64_atomics, "i64 atomics");
  add(target.float32_atomic_add, "f32 atomics");
  add(target.buffer_addresses, "buffer addresses");
  add(target.subgroup_size > 0, fmt::format("subgroups of {}", target.subgroup_size));
  add(target.quirks.inline_ptx > 0, fmt::format("PTX for sm_{}", target.quirks.inline_ptx));
  for (const MatrixShape& shape : target.matrix_shapes) {
    add(true, fmt::format("{} matrices {}x{}x{}", lanecast::name_of(shape.operand), shape.m, shape.n, shape.k));
  }
  return words;
}

std::string format_uuid(std::span<const std::uint8_t, 16> uuid) {
  if (std::all_of(uuid.begin(), uuid.end(), [](std::uint8_t byte) { return byte == 0; })) return {};
  std::string text;
  for (std::size_t i = 0; i < uuid.size(); ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", uuid[i]);
  }
  return text;
}

std::string format_pci(unsigned domain, unsigned bus, unsigned device, unsigned function) {
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, device, function);
}

}  // namespace lanecast::runtime
