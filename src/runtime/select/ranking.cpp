#include "runtime/select/ranking.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <tuple>
#include <utility>

namespace lanecast::runtime {
namespace {

bool same_uuid(const DeviceRecord& a, const DeviceRecord& b) {
  // Some drivers give every card of one model the same UUID.
  const bool addresses_differ = !a.pci.empty() && !b.pci.empty() && a.pci != b.pci;
  return !a.uuid.empty() && a.uuid == b.uuid && !addresses_differ;
}

bool same_address(const DeviceRecord& a, const DeviceRecord& b) {
  // One driver lists a card once, so two entries of its own at one address are partitions.
  const bool one_driver = a.api == b.api && a.driver == b.driver;
  return !a.pci.empty() && a.pci == b.pci && !one_driver;
}

/// 0 for the API that does better in the benchmark on this type of device. For the types that have not been
/// measured, Vulkan, through which Lanecast can use subgroups and matrix units of any vendor.
int api_order(const DeviceRecord& device) {
  const bool measured = device.type == DeviceType::Discrete || device.type == DeviceType::Cpu;
  const Api better = measured ? Api::OpenCl : Api::Vulkan;
  return device.api == better ? 0 : 1;
}

/// Gives entries for one card the same `card`. `devices` has Vulkan's first, so that the others take its type.
void match_cards(std::vector<DeviceRecord>& devices) {
  for (std::size_t i = 0; i < devices.size(); ++i) {
    DeviceRecord& device = devices[i];
    const std::span earlier(devices.data(), i);
    auto twin = std::find_if(earlier.begin(), earlier.end(), [&](const auto& e) { return same_uuid(e, device); });
    if (twin == earlier.end()) {
      twin = std::find_if(earlier.begin(), earlier.end(), [&](const auto& e) { return same_address(e, device); });
    }
    device.card = twin == earlier.end() ? static_cast<int>(i) : twin->card;
    if (twin != earlier.end() && twin->api == Api::Vulkan && device.api == Api::OpenCl &&
        device.type != DeviceType::Accelerator) {
      device.type = twin->type;
    }
  }
  for (DeviceRecord& device : devices) {
    for (const DeviceRecord& other : devices) {
      if (other.card == device.card && device.pci.empty()) device.pci = other.pci;
    }
  }
}

struct Entry {
  DeviceRecord device;
  /// How many usable drivers of the same API for the same card come before it.
  int earlier_drivers = 0;

  auto key() const {
    return std::make_tuple(!device.left_out.empty(), device.type, earlier_drivers, device.pci.empty(),
                           std::string_view(device.pci), api_order(device), std::string_view(device.uuid),
                           std::string_view(device.name), std::string_view(device.driver));
  }
};

}  // namespace

std::vector<DeviceRecord> rank_devices(std::vector<DeviceRecord> devices) {
  std::stable_sort(devices.begin(), devices.end(), [](const DeviceRecord& a, const DeviceRecord& b) {
    return std::tie(a.api, a.name, a.driver, a.pci, a.uuid) < std::tie(b.api, b.name, b.driver, b.pci, b.uuid);
  });
  match_cards(devices);

  std::vector<Entry> entries;
  std::map<std::pair<int, Api>, int> drivers;
  for (DeviceRecord& device : devices) {
    const int earlier = device.left_out.empty() ? drivers[{device.card, device.api}]++ : 0;
    entries.push_back({std::move(device), earlier});
  }
  std::stable_sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) { return a.key() < b.key(); });

  std::vector<DeviceRecord> ranked;
  std::map<Api, int> next_index;
  std::map<int, int> card_numbers;
  for (Entry& entry : entries) {
    DeviceRecord& device = entry.device;
    device.index = device.left_out.empty() ? next_index[device.api]++ : -1;
    device.card = card_numbers.try_emplace(device.card, static_cast<int>(card_numbers.size())).first->second;
    ranked.push_back(std::move(device));
  }
  return ranked;
}

std::string why_ranked_above(const DeviceRecord& better, const DeviceRecord& worse) {
  if (better.type != worse.type) return fmt::format("{} ranks above {}", name_of(better.type), name_of(worse.type));
  if (better.card == worse.card && better.api == worse.api) return "of one card's drivers, its name comes first";
  if (better.pci != worse.pci) return "of equal types, it has the lowest PCI address";
  if (better.api != worse.api) {
    return fmt::format("{} ranks above {} on a {} device", name_of(better.api), name_of(worse.api),
                       name_of(better.type));
  }
  return "of equal types, its UUID or name comes first";
}

std::optional<int> choose_queue_family(std::span<const QueueFamily> families) {
  for (const bool graphics : {false, true}) {
    for (std::size_t i = 0; i < families.size(); ++i) {
      const QueueFamily& family = families[i];
      if (family.compute && family.graphics == graphics && family.queues > 0) return static_cast<int>(i);
    }
  }
  return std::nullopt;
}

}  // namespace lanecast::runtime
