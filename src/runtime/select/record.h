#pragma once

// What is known of a device before it is opened.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/target.h"

namespace lanecast::runtime {

enum class Api : std::uint8_t { Vulkan, OpenCl, Host };

/// In the order of the ranking.
enum class DeviceType : std::uint8_t { Discrete, Integrated, Virtual, Cpu, Other, Host, Accelerator };

/// As selectors spell them: "opencl", "discrete".
std::string_view name_of(Api api);
std::string_view name_of(DeviceType type);

struct QueueFamily {
  int queues = 1;
  bool graphics = false;
  bool compute = false;
  bool transfer = false;
};

class Adapter;

struct DeviceRecord {
  Api api = Api::Host;
  DeviceType type = DeviceType::Host;
  std::string name = {};
  std::string driver = {};  ///< Its name and version.
  std::string uuid = {};    ///< In lower case, with dashes. Empty if the driver gives none.
  std::string pci = {};     ///< "0000:3b:00.0". Empty if the driver gives none.
  std::int64_t memory_bytes = 0;
  std::vector<QueueFamily> queue_families = {};  ///< Vulkan's, in the driver's order.
  std::optional<int> queue_family = {};          ///< The one that is used.
  Target target = {};                            ///< Means nothing for `host`.
  std::string left_out = {};                     ///< If not empty, why the device cannot be used.

  /// Set by the ranking: its place among its API's usable devices, and a number that entries for one card share.
  int index = -1;
  int card = -1;

  /// The driver's handle, through which the device is opened. Null for `host`.
  std::shared_ptr<const Adapter> adapter = {};

  /// "vulkan:0", or "host". Only the API for a device that is left out.
  std::string id() const;
  /// For messages: "vulkan:0 (NVIDIA H100)".
  std::string label() const;
  /// Changes with the device, its driver and its target. For the keys of stored code.
  std::string fingerprint() const;
};

/// Short words for what a target offers: "f16", "i64", "subgroups of 32".
std::vector<std::string> capabilities(const Target& target);

/// As a `DeviceRecord` holds them.
std::string format_uuid(std::span<const std::uint8_t, 16> uuid);
std::string format_pci(unsigned domain, unsigned bus, unsigned device, unsigned function);

}  // namespace lanecast::runtime
