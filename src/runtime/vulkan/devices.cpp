// Lists Vulkan's devices, and reads each into a record.

#include <fmt/core.h>

#include <utility>

#include "lanecast/vulkan.h"
#include "runtime/backend.h"
#include "runtime/select/ranking.h"
#include "runtime/vulkan/context.h"
#include "runtime/vulkan/physical_device.h"

namespace lanecast::runtime {
namespace vulkan {
namespace {

class VulkanAdapter final : public Adapter {
 public:
  explicit VulkanAdapter(VkPhysicalDevice device) : device_(device) {}

  std::unique_ptr<Queue> open(const DeviceRecord& record) const override {
    return open_queue(std::make_unique<Context>(device_, record));
  }

 private:
  VkPhysicalDevice device_;
};

class AdoptedAdapter final : public Adapter {
 public:
  explicit AdoptedAdapter(const lanecast::vulkan::ExistingDevice& existing) : existing_(existing) {}

  std::unique_ptr<Queue> open(const DeviceRecord& record) const override {
    return open_queue(std::make_unique<Context>(existing_, record));
  }
  bool is_adopted() const override { return true; }

 private:
  lanecast::vulkan::ExistingDevice existing_;
};

DeviceType type_of(VkPhysicalDeviceType type) {
  switch (type) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return DeviceType::Discrete;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return DeviceType::Integrated;
    case VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU: return DeviceType::Virtual;
    case VK_PHYSICAL_DEVICE_TYPE_CPU: return DeviceType::Cpu;
    default: return DeviceType::Other;
  }
}

std::string driver_of(const PhysicalDevice& device) {
  const Properties& properties = device.properties;
  if (properties.driver.driverInfo[0] == '\0') {
    return fmt::format("driver {:#x} of vendor {:#x}", properties.core.driverVersion, properties.core.vendorID);
  }
  return fmt::format("{} {}", std::string_view(properties.driver.driverName),
                     std::string_view(properties.driver.driverInfo));
}

DeviceRecord read_record(const PhysicalDevice& device) {
  const Properties& properties = device.properties;
  DeviceRecord record{.api = Api::Vulkan, .type = type_of(properties.core.deviceType)};
  record.name = properties.core.deviceName;
  record.driver = driver_of(device);
  record.uuid = format_uuid(properties.id.deviceUUID);
  if (device.has(VK_EXT_PCI_BUS_INFO_EXTENSION_NAME)) {
    const VkPhysicalDevicePCIBusInfoPropertiesEXT& pci = properties.pci;
    record.pci = format_pci(pci.pciDomain, pci.pciBus, pci.pciDevice, pci.pciFunction);
  }
  record.memory_bytes = local_memory_bytes(device);
  for (const VkQueueFamilyProperties& family : device.families) {
    record.queue_families.push_back({.queues = static_cast<int>(family.queueCount),
                                     .graphics = (family.queueFlags & VK_QUEUE_GRAPHICS_BIT) != 0,
                                     .compute = (family.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0,
                                     .transfer = (family.queueFlags & VK_QUEUE_TRANSFER_BIT) != 0});
  }
  record.queue_family = choose_queue_family(record.queue_families);
  record.adapter = std::make_shared<VulkanAdapter>(device.handle);

  if (properties.core.apiVersion < VK_API_VERSION_1_1) {
    record.left_out = "it is older than Vulkan 1.1";
  } else if (!record.queue_family) {
    record.left_out = "it has no compute queue";
  } else {
    record.target = read_target(device);
  }
  return record;
}

std::vector<VkPhysicalDevice> list_handles() {
  VkInstance shared = instance();
  std::uint32_t count = 0;
  // This is how the loader says that its drivers found no hardware.
  if (vkEnumeratePhysicalDevices(shared, &count, nullptr) == VK_ERROR_INITIALIZATION_FAILED || count == 0) {
    throw DriverError("no driver offers a device");
  }
  return enumerate<VkPhysicalDevice>("vkEnumeratePhysicalDevices",
                                     [&](auto... items) { return vkEnumeratePhysicalDevices(shared, items...); });
}

}  // namespace

DeviceRecord read_adopted_record(const lanecast::vulkan::ExistingDevice& existing) {
  DeviceRecord record = read_record(enabled_part_of(existing));
  const std::uint32_t family = existing.queue_family;
  if (family >= record.queue_families.size() || !record.queue_families[family].compute) {
    record.left_out = fmt::format("its queue family {} has no compute", family);
  }
  record.queue_family = static_cast<int>(family);
  record.adapter = std::make_shared<AdoptedAdapter>(existing);
  return record;
}

}  // namespace vulkan

void list_vulkan_devices(Survey& survey) {
  try {
    for (VkPhysicalDevice handle : vulkan::list_handles()) {
      try {
        survey.devices.push_back(vulkan::read_record({vulkan::instance(), handle}));
      } catch (const DriverError& error) {
        survey.notes.push_back(fmt::format("Vulkan: a device: {}", error.what()));
      }
    }
  } catch (const DriverError& error) {
    survey.notes.push_back(fmt::format("Vulkan: {}", error.what()));
  }
}

}  // namespace lanecast::runtime
