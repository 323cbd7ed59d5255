#include "runtime/select/ranking.h"

#include <fmt/format.h>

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

/// What makes kernels fast, and Lanecast can use on this GPU through its API.
std::vector<std::string_view> abilities(const DeviceRecord& device) {
  const Target& target = device.target;
  std::vector<std::string_view> names;
  if (target.subgroup_size > 0) names.emplace_back("subgroups");
  if (target.float32_atomic_add) names.emplace_back("float atomics");
  if (!target.matrix_shapes.empty()) names.emplace_back("matrix units");
  return names;
}

/// Whether `other` is, or for want of addresses may be, the same GPU through an API that can do more with it.
bool is_outdone(const DeviceRecord& device, const DeviceRecord& other) {
  const bool may_be_one = device.card == other.card || (device.pci.empty() && other.pci.empty());
  return may_be_one && device.type == other.type && device.type != DeviceType::Cpu && device.api != other.api &&
         other.left_out.empty() && abilities(other).size() > abilities(device).size();
}

/// Between equals, 0 for the API that does better in the benchmark on this type of device, or Vulkan where none has
/// been measured.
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
  bool is_outdone = false;

  auto key() const {
    return std::make_tuple(!device.left_out.empty(), device.type, earlier_drivers, device.pci.empty(),
                           std::string_view(device.pci), is_outdone, api_order(device), std::string_view(device.uuid),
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
  for (const DeviceRecord& device : devices) {
    const int earlier = device.left_out.empty() ? drivers[{device.card, device.api}]++ : 0;
    const auto outdoes = [&](const DeviceRecord& other) { return is_outdone(device, other); };
    entries.push_back({device, earlier, std::ranges::any_of(devices, outdoes)});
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
  if (is_outdone(worse, better)) {
    std::vector<std::string_view> gains = abilities(better);
    for (const std::string_view shared : abilities(worse)) std::erase(gains, shared);
    return fmt::format("{} offers {} on this GPU, and {} does not", name_of(better.api), fmt::join(gains, ", "),
                       name_of(worse.api));
  }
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
