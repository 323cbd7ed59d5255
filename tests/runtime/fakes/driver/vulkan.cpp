// A Vulkan 1.1 driver for the Vulkan loader. Commands run as they are submitted.

#define VK_NO_PROTOTYPES
#include <vulkan/vk_icd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <thread>
#include <utility>

#include "runtime/fakes/driver/machine.h"

namespace lanecast::runtime {
namespace {

struct Copy {
  char* to;
  const char* from;
  std::size_t bytes;
};

/// Every kind of handle. The loader keeps its table in the first word.
struct Object {
  std::uintptr_t loader_data = ICD_LOADER_MAGIC;
  FakeDevice* device = nullptr;
  /// A device's queue, or a pool's command buffer.
  std::unique_ptr<Object> child = {};
  std::vector<Copy> copies = {};
  char* contents = nullptr;
  std::int64_t bytes = 0;
  bool holds_pipeline = false;
  std::int64_t groups = 0;  ///< Those that a command buffer has yet to run.
};

Object& object(void* handle) { return *static_cast<Object*>(handle); }
FakeDevice& device_of(void* handle) { return *object(handle).device; }

template <typename Handle>
Handle handle_of(Object& object) {
  return reinterpret_cast<Handle>(&object);
}

VkResult result_of(void* handle, std::string_view function, VkResult failure = VK_ERROR_OUT_OF_HOST_MEMORY) {
  return device_of(handle).fails(function) ? failure : VK_SUCCESS;
}

template <typename Handle>
VkResult make(void* parent, std::string_view function, Handle* handle) {
  if (const VkResult result = result_of(parent, function)) return result;
  FakeDevice& device = device_of(parent);
  ++device.live_objects;
  *handle =
      handle_of<Handle>(*new Object{.device = &device, .child = std::make_unique<Object>(Object{.device = &device})});
  return VK_SUCCESS;
}

void destroy(void* handle) {
  --device_of(handle).live_objects;
  delete &object(handle);
}

template <typename Item>
VkResult answer_list(const std::vector<Item>& items, std::uint32_t* count, Item* out) {
  *count = out ? std::min<std::uint32_t>(*count, items.size()) : items.size();
  if (out) std::copy_n(items.begin(), *count, out);
  return VK_SUCCESS;
}

template <typename Structure>
Structure* find_in_chain(const void* next, VkStructureType type) {
  auto* link = static_cast<VkBaseOutStructure*>(const_cast<void*>(next));
  while (link && link->sType != type) link = link->pNext;
  return reinterpret_cast<Structure*>(link);
}

VkResult list_devices(VkInstance, std::uint32_t* count, VkPhysicalDevice* out) {
  static std::map<FakeDevice*, Object> devices;
  ++fake_machine().vulkan_listings;
  std::vector<VkPhysicalDevice> handles;
  for (FakeDevice& device : fake_machine().vulkan) {
    devices[&device].device = &device;
    handles.push_back(handle_of<VkPhysicalDevice>(devices[&device]));
  }
  return answer_list(handles, count, out);
}

void get_properties(VkPhysicalDevice handle, VkPhysicalDeviceProperties* properties) {
  constexpr VkPhysicalDeviceType kTypes[] = {
      VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU, VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU,
      VK_PHYSICAL_DEVICE_TYPE_CPU, VK_PHYSICAL_DEVICE_TYPE_OTHER};
  *properties = {};
  properties->apiVersion = VK_API_VERSION_1_1;
  properties->deviceType = kTypes[static_cast<int>(device_of(handle).type)];
  device_of(handle).name.copy(properties->deviceName, sizeof properties->deviceName - 1);
  VkPhysicalDeviceLimits& limits = properties->limits;
  limits.maxComputeWorkGroupInvocations = limits.maxPushConstantsSize = 128;
  std::fill_n(limits.maxComputeWorkGroupSize, 3, 128);
  std::fill_n(limits.maxComputeWorkGroupCount, 3, 65535);
  limits.maxMemoryAllocationCount = device_of(handle).most_allocations;
  limits.maxStorageBufferRange = 1 << 27;
  limits.maxPerStageDescriptorStorageBuffers = 4;
}

void get_properties2(VkPhysicalDevice handle, VkPhysicalDeviceProperties2* head) {
  const FakeDevice& device = device_of(handle);
  const void* next = head->pNext;
  get_properties(handle, &head->properties);
  if (auto* id = find_in_chain<VkPhysicalDeviceIDProperties>(next, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES)) {
    std::fill_n(id->deviceUUID, VK_UUID_SIZE, device.uuid);
  }
  if (auto* pci = find_in_chain<VkPhysicalDevicePCIBusInfoPropertiesEXT>(
          next, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT)) {
    pci->pciBus = *device.pci_bus;
  }
  if (auto* driver =
          find_in_chain<VkPhysicalDeviceDriverProperties>(next, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES)) {
    device.driver.copy(driver->driverInfo, sizeof driver->driverInfo - 1);
  }
  if (auto* subgroups = find_in_chain<VkPhysicalDeviceSubgroupProperties>(
          next, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES)) {
    *subgroups = {subgroups->sType, subgroups->pNext, 64, VK_SHADER_STAGE_COMPUTE_BIT, 0xff, VK_FALSE};
  }
  if (auto* sizes = find_in_chain<VkPhysicalDeviceSubgroupSizeControlProperties>(
          next, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES)) {
    *sizes = {sizes->sType, sizes->pNext, 32, 64, 32, VK_SHADER_STAGE_COMPUTE_BIT};
  }
  if (auto* limits = find_in_chain<VkPhysicalDeviceMaintenance3Properties>(
          next, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES)) {
    limits->maxMemoryAllocationSize = device.memory_bytes;
  }
}

void get_features2(VkPhysicalDevice, VkPhysicalDeviceFeatures2* head) {
  if (auto* sizes = find_in_chain<VkPhysicalDeviceSubgroupSizeControlFeatures>(
          head->pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES)) {
    sizes->subgroupSizeControl = sizes->computeFullSubgroups = VK_TRUE;
  }
  if (auto* types = find_in_chain<VkPhysicalDeviceShaderSubgroupExtendedTypesFeatures>(
          head->pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SUBGROUP_EXTENDED_TYPES_FEATURES)) {
    types->shaderSubgroupExtendedTypes = VK_TRUE;
  }
}

void get_memory(VkPhysicalDevice handle, VkPhysicalDeviceMemoryProperties* memory) {
  *memory = {};
  memory->memoryHeapCount = memory->memoryTypeCount = 2;
  memory->memoryHeaps[0] = {VkDeviceSize(device_of(handle).memory_bytes), VK_MEMORY_HEAP_DEVICE_LOCAL_BIT};
  memory->memoryHeaps[1] = {VkDeviceSize{1} << 40, 0};
  memory->memoryTypes[0] = {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0};
  memory->memoryTypes[1] = {VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT, 1};
}

void get_families(VkPhysicalDevice handle, std::uint32_t* count, VkQueueFamilyProperties* out) {
  std::vector<VkQueueFamilyProperties> families;
  for (const QueueFamily& family : device_of(handle).families) {
    const VkQueueFlags flags = family.graphics * VK_QUEUE_GRAPHICS_BIT | family.compute * VK_QUEUE_COMPUTE_BIT |
                               family.transfer * VK_QUEUE_TRANSFER_BIT;
    families.push_back({flags, std::uint32_t(family.queues), 0, {}});
  }
  answer_list(families, count, out);
}

VkResult list_extensions(VkPhysicalDevice handle, const char*, std::uint32_t* count, VkExtensionProperties* out) {
  std::vector<VkExtensionProperties> extensions = {{VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME, 1}};
  if (device_of(handle).pci_bus) extensions.push_back({VK_EXT_PCI_BUS_INFO_EXTENSION_NAME, 1});
  if (device_of(handle).has_global_priority) extensions.push_back({VK_EXT_GLOBAL_PRIORITY_EXTENSION_NAME, 1});
  if (device_of(handle).has_subgroups) {
    extensions.push_back({VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, 1});
    extensions.push_back({VK_KHR_SHADER_SUBGROUP_EXTENDED_TYPES_EXTENSION_NAME, 1});
  }
  return answer_list(extensions, count, out);
}

VkResult create_device(VkPhysicalDevice handle, const VkDeviceCreateInfo* info, const VkAllocationCallbacks*,
                       VkDevice* device) {
  const bool enabled =
      std::count(info->ppEnabledExtensionNames, info->ppEnabledExtensionNames + info->enabledExtensionCount,
                 std::string_view(VK_EXT_GLOBAL_PRIORITY_EXTENSION_NAME)) == 1;
  for (std::uint32_t i = 0; i < info->queueCreateInfoCount; ++i) {
    const VkDeviceQueueCreateInfo& queue = info->pQueueCreateInfos[i];
    const auto* global = find_in_chain<VkDeviceQueueGlobalPriorityCreateInfoEXT>(
        queue.pNext, VK_STRUCTURE_TYPE_DEVICE_QUEUE_GLOBAL_PRIORITY_CREATE_INFO_EXT);
    if (global && !enabled) return VK_ERROR_EXTENSION_NOT_PRESENT;
    device_of(handle).requested_queues.push_back(
        {int(queue.queueFamilyIndex), int(queue.queueCount), queue.pQueuePriorities[0],
         global && global->globalPriority == VK_QUEUE_GLOBAL_PRIORITY_LOW_EXT});
  }
  return make(handle, "vkCreateDevice", device);
}

VkResult allocate_memory(VkDevice handle, const VkMemoryAllocateInfo* info, const VkAllocationCallbacks*,
                         VkDeviceMemory* memory) {
  FakeDevice& device = device_of(handle);
  const bool local = info->memoryTypeIndex == 0;
  const std::int64_t bytes = info->allocationSize;
  if (local && device.used_bytes + bytes > device.memory_bytes) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  if (const VkResult result = make(handle, "vkAllocateMemory", memory)) return result;
  if (++device.allocations > device.most_allocations) std::abort();
  object(*memory).contents = static_cast<char*>(std::calloc(bytes, 1));
  device.used_bytes += object(*memory).bytes = local ? bytes : 0;
  return VK_SUCCESS;
}

VkResult get_cache_data(VkDevice device, VkPipelineCache, std::size_t* size, void* data) {
  *size = sizeof(VkPipelineCacheHeaderVersionOne) + 1;
  if (data) std::memset(data, 0, *size);
  return result_of(device, "vkGetPipelineCacheData");
}

VkResult submit(VkQueue queue, std::uint32_t, const VkSubmitInfo* info, VkFence) {
  if (const VkResult result = result_of(queue, "vkQueueSubmit", VK_ERROR_DEVICE_LOST)) return result;
  for (const Copy& copy : object(info->pCommandBuffers[0]).copies) std::memcpy(copy.to, copy.from, copy.bytes);
  const auto groups = static_cast<double>(std::exchange(object(info->pCommandBuffers[0]).groups, 0));
  std::this_thread::sleep_for(std::chrono::duration<double>(groups * device_of(queue).group_seconds));
  return VK_SUCCESS;
}

using Functions = std::map<std::string_view, PFN_vkVoidFunction>;
PFN_vkVoidFunction find_function(const char* name);

// The cast checks each function's type, and turns a generic lambda into one.
#define DEFINE(name, ...) functions[#name] = reinterpret_cast<PFN_vkVoidFunction>(static_cast<PFN_##name>(__VA_ARGS__))
#define IGNORE(name) DEFINE(name, [](auto...) {})
#define MAY_FAIL(name, failure) DEFINE(name, [](auto handle, auto...) { return result_of(handle, #name, failure); })
#define DESTROY(kind) DEFINE(vkDestroy##kind, [](auto, auto handle, auto) { destroy(handle); })
#define PLAIN_OBJECT(kind)                                                                                       \
  DEFINE(vkCreate##kind, [](auto device, auto, auto, auto out) { return make(device, "vkCreate" #kind, out); }); \
  DESTROY(kind)

void add_instance(Functions& functions) {
  DEFINE(vkEnumerateInstanceVersion, [](auto version) { return *version = VK_API_VERSION_1_1, VK_SUCCESS; });
  DEFINE(vkEnumerateInstanceExtensionProperties,
         [](auto, auto count, auto out) { return answer_list({}, count, out); });
  DEFINE(vkCreateInstance, [](auto, auto, VkInstance* instance) {
    static Object only;
    *instance = handle_of<VkInstance>(only);
    return VK_SUCCESS;
  });
  IGNORE(vkDestroyInstance);
  DEFINE(vkEnumeratePhysicalDevices, list_devices);
  DEFINE(vkGetPhysicalDeviceProperties, get_properties);
  DEFINE(vkGetPhysicalDeviceProperties2, get_properties2);
  DEFINE(vkGetPhysicalDeviceMemoryProperties, get_memory);
  DEFINE(vkGetPhysicalDeviceQueueFamilyProperties, get_families);
  DEFINE(vkEnumerateDeviceExtensionProperties, list_extensions);
  IGNORE(vkGetPhysicalDeviceFeatures);
  DEFINE(vkGetPhysicalDeviceFeatures2, get_features2);
  IGNORE(vkGetPhysicalDeviceFormatProperties);
  IGNORE(vkGetPhysicalDeviceSparseImageFormatProperties);
  DEFINE(vkGetPhysicalDeviceImageFormatProperties, [](auto...) { return VK_ERROR_FORMAT_NOT_SUPPORTED; });
  DEFINE(vkGetDeviceProcAddr, [](auto, const char* name) { return find_function(name); });
  DEFINE(vkCreateDevice, create_device);
  DEFINE(vkDestroyDevice, [](auto device, auto) { destroy(device); });
}

void add_memory(Functions& functions) {
  DEFINE(vkAllocateMemory, allocate_memory);
  DEFINE(vkFreeMemory, [](auto device, VkDeviceMemory memory, auto) {
    device_of(device).used_bytes -= object(memory).bytes;
    --device_of(device).allocations;
    std::free(object(memory).contents);
    destroy(memory);
  });
  DEFINE(vkMapMemory, [](auto device, VkDeviceMemory memory, auto, auto, auto, void** host) {
    *host = object(memory).contents;
    return result_of(device, "vkMapMemory");
  });
  DEFINE(vkCreateBuffer, [](auto device, auto info, auto, VkBuffer* buffer) {
    const VkResult result = make(device, "vkCreateBuffer", buffer);
    if (result == VK_SUCCESS) object(*buffer).bytes = info->size;
    return result;
  });
  DESTROY(Buffer);
  DEFINE(vkGetBufferMemoryRequirements, [](auto, VkBuffer buffer, VkMemoryRequirements* needs) {
    *needs = {VkDeviceSize(object(buffer).bytes), 256, 0b11};
  });
  DEFINE(vkBindBufferMemory, [](auto device, VkBuffer buffer, VkDeviceMemory memory, auto) {
    object(buffer).contents = object(memory).contents;
    return result_of(device, "vkBindBufferMemory");
  });
}

void add_pipelines(Functions& functions) {
  PLAIN_OBJECT(ShaderModule);
  PLAIN_OBJECT(DescriptorSetLayout);
  PLAIN_OBJECT(PipelineLayout);
  PLAIN_OBJECT(DescriptorPool);
  DEFINE(vkCreatePipelineCache, [](auto device, auto info, auto, VkPipelineCache* cache) {
    const VkResult result = make(device, "vkCreatePipelineCache", cache);
    if (result == VK_SUCCESS) object(*cache).holds_pipeline = info->initialDataSize > 0;
    return result;
  });
  DESTROY(PipelineCache);
  DEFINE(vkGetPipelineCacheData, get_cache_data);
  DEFINE(vkCreateComputePipelines, [](auto device, VkPipelineCache cache, auto, auto, auto, VkPipeline* pipeline) {
    if (!object(cache).holds_pipeline) ++device_of(device).compilations;
    return make(device, "vkCreateComputePipelines", pipeline);
  });
  DESTROY(Pipeline);
  DEFINE(vkResetDescriptorPool, [](auto...) { return VK_SUCCESS; });
  MAY_FAIL(vkAllocateDescriptorSets, VK_ERROR_OUT_OF_HOST_MEMORY);
  IGNORE(vkUpdateDescriptorSets);
}

void add_commands(Functions& functions) {
  DEFINE(vkGetDeviceQueue, [](VkDevice device, std::uint32_t family, std::uint32_t index, VkQueue* queue) {
    device_of(device).fetched_queues.emplace(family, index);
    *queue = handle_of<VkQueue>(*object(device).child);
  });
  DEFINE(vkCreateCommandPool, [](auto device, auto info, auto, VkCommandPool* pool) {
    device_of(device).pool_families.emplace(info->queueFamilyIndex);
    return make(device, "vkCreateCommandPool", pool);
  });
  DESTROY(CommandPool);
  DEFINE(vkAllocateCommandBuffers, [](auto device, auto info, VkCommandBuffer* commands) {
    *commands = handle_of<VkCommandBuffer>(*object(info->commandPool).child);
    return result_of(device, "vkAllocateCommandBuffers");
  });
  DEFINE(vkResetCommandPool, [](auto device, VkCommandPool pool, auto) {
    object(pool).child->copies.clear();
    return result_of(device, "vkResetCommandPool");
  });
  DEFINE(vkCmdCopyBuffer, [](VkCommandBuffer commands, VkBuffer from, VkBuffer to, auto, const VkBufferCopy* region) {
    object(commands).copies.push_back(
        {object(to).contents + region->dstOffset, object(from).contents + region->srcOffset, region->size});
  });
  IGNORE(vkCmdPipelineBarrier);
  IGNORE(vkCmdBindPipeline);
  IGNORE(vkCmdBindDescriptorSets);
  IGNORE(vkCmdPushConstants);
  DEFINE(vkCmdDispatchBase,
         [](VkCommandBuffer commands, auto, auto, auto, std::uint32_t x, std::uint32_t y, std::uint32_t z) {
           if (device_of(commands).group_seconds == 0) return;
           object(commands).groups += device_of(commands).dispatched_groups.emplace_back(std::int64_t{x} * y * z);
         });
  MAY_FAIL(vkBeginCommandBuffer, VK_ERROR_OUT_OF_HOST_MEMORY);
  MAY_FAIL(vkEndCommandBuffer, VK_ERROR_OUT_OF_HOST_MEMORY);
  PLAIN_OBJECT(Fence);
  MAY_FAIL(vkResetFences, VK_ERROR_OUT_OF_DEVICE_MEMORY);
  DEFINE(vkQueueSubmit, submit);
  MAY_FAIL(vkGetFenceStatus, VK_ERROR_DEVICE_LOST);
  MAY_FAIL(vkWaitForFences, VK_ERROR_DEVICE_LOST);
  MAY_FAIL(vkQueueWaitIdle, VK_ERROR_DEVICE_LOST);
}

PFN_vkVoidFunction find_function(const char* name) {
  static const Functions all = [] {
    Functions functions;
    for (const auto add : {add_instance, add_memory, add_pipelines, add_commands}) add(functions);
    return functions;
  }();
  const auto found = all.find(name);
  return found == all.end() ? nullptr : found->second;
}

}  // namespace
}  // namespace lanecast::runtime

extern "C" LANECAST_API VkResult vk_icdNegotiateLoaderICDInterfaceVersion(std::uint32_t* version) {
  *version = std::min(*version, 5U);
  return VK_SUCCESS;
}

extern "C" LANECAST_API PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance, const char* name) {
  return lanecast::runtime::find_function(name);
}
