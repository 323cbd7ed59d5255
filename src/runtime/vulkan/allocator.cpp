#include "runtime/vulkan/allocator.h"

#include <algorithm>
#include <utility>

#include "support/scalar.h"

namespace lanecast::runtime::vulkan {
namespace {

constexpr std::int64_t kLeastSharedBlockBytes = std::int64_t{16} << 20;
constexpr std::int64_t kLeastBuffersInABlock = 8;
constexpr VkExternalMemoryHandleTypeFlagBits kHostAllocation = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT;
constexpr VkExternalMemoryHandleTypeFlagBits kOpaqueDescriptor = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;

bool is_out_of_memory(VkResult result) {
  return result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_OUT_OF_HOST_MEMORY ||
         result == VK_ERROR_TOO_MANY_OBJECTS;
}

std::int64_t most_allocations(const Context& context) {
  return context.physical.properties.core.limits.maxMemoryAllocationCount;
}

/// Large enough that the buffers with blocks of their own fill the memory with half the allocations that are allowed.
std::int64_t shared_block_bytes(const Context& context) {
  const std::int64_t least_alone =
      round_up(2 * context.record.memory_bytes / most_allocations(context), kMaxOffsetAlignment);
  return std::max(kLeastSharedBlockBytes,
                  std::min(kLeastBuffersInABlock * least_alone, context.record.target.max_buffer_bytes));
}

}  // namespace

VulkanMemory::VulkanMemory(std::shared_ptr<const Block> whole, std::int64_t offset, std::int64_t bytes)
    : block(std::move(whole)) {
  capacity = bytes;
  address = block->address + offset;
  host = block->host ? block->host + offset : nullptr;
  handle = std::bit_cast<std::uint64_t>(block->buffer.get());
  start = offset;
}

VulkanMemory::VulkanMemory(const Memory& whole, std::int64_t offset, std::int64_t bytes) {
  capacity = bytes;
  address = whole.address + offset;
  handle = whole.handle;
  start = whole.start + offset;
}

std::unique_ptr<Memory> Allocator::allocate(std::int64_t bytes) {
  const Place place = usual_place();
  const std::int64_t block_bytes = shared_block_bytes(context_);
  if (bytes <= block_bytes / kLeastBuffersInABlock) {
    std::shared_ptr<const Block> block = shared_block_.lock();
    if (!block || shared_block_used_ + bytes > block_bytes) {
      shared_block_ = block = make_block(block_bytes, place, nullptr);
      shared_block_used_ = 0;
    }
    if (block) {
      auto memory = std::make_unique<VulkanMemory>(std::move(block), shared_block_used_, bytes);
      shared_block_used_ += round_up(bytes, kMaxOffsetAlignment);
      return memory;
    }
  }
  std::shared_ptr<const Block> block = make_block(bytes, place, nullptr);
  return block ? std::make_unique<VulkanMemory>(std::move(block), 0, bytes) : nullptr;
}

std::unique_ptr<Memory> Allocator::borrow(std::span<std::byte> data) {
  const Properties& properties = context_.physical.properties;
  const VkDeviceSize page = properties.host_memory.minImportedHostPointerAlignment;
  if (page == 0) return nullptr;
  // The driver takes whole pages, and kernels touch only the caller's part of them.
  const auto offset = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(data.data()) % page);
  const std::int64_t bytes = round_up(offset + std::ssize(data), static_cast<std::int64_t>(page));
  if (offset % properties.core.limits.minStorageBufferOffsetAlignment != 0 ||
      bytes > context_.record.target.max_buffer_bytes) {
    return nullptr;
  }
  std::shared_ptr<const Block> block = make_block(bytes, Place::Host, data.data() - offset);
  if (!block) return nullptr;
  auto memory = std::make_unique<VulkanMemory>(std::move(block), offset, std::ssize(data));
  memory->owner = Memory::Owner::Host;
  return memory;
}

std::shared_ptr<const Block> Allocator::pinned(std::int64_t bytes) {
  std::shared_ptr<const Block> block = make_block(bytes, Place::Host, nullptr);
  if (!block) throw DriverError("it is out of pinned host memory");
  return block;
}

std::shared_ptr<const Block> Allocator::exportable(std::int64_t bytes) {
  return make_block(bytes, usual_place(), nullptr, true);
}

/// Null if there is no memory for it.
std::shared_ptr<const Block> Allocator::make_block(std::int64_t bytes, Place place, std::byte* imported,
                                                   bool exported) {
  const DeviceFunctions& vk = context_.vk;
  VkDevice device = context_.device;
  // Going past the limit is undefined, not an error.
  if (token_.use_count() > most_allocations(context_)) return nullptr;
  auto block = std::make_shared<Block>();
  block->token = token_;
  block->buffer = make_buffer(bytes, (imported ? kHostAllocation : 0) | (exported ? kOpaqueDescriptor : 0));
  VkMemoryRequirements needs{};
  vk.vkGetBufferMemoryRequirements(device, block->buffer.get(), &needs);

  auto info = blank<VkMemoryAllocateInfo>(VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO);
  auto flags = blank<VkMemoryAllocateFlagsInfo>(VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO);
  flags.flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT;
  if (context_.record.target.buffer_addresses) chain(info, flags);
  auto handles = blank<VkExportMemoryAllocateInfo>(VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO);
  handles.handleTypes = kOpaqueDescriptor;
  if (exported) chain(info, handles);
  auto pointer = blank<VkImportMemoryHostPointerInfoEXT>(VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT);
  if (imported) {
    auto accepted = blank<VkMemoryHostPointerPropertiesEXT>(VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT);
    if (vk.vkGetMemoryHostPointerPropertiesEXT(device, kHostAllocation, imported, &accepted) != VK_SUCCESS ||
        needs.size > static_cast<VkDeviceSize>(bytes)) {
      return nullptr;
    }
    needs.memoryTypeBits &= accepted.memoryTypeBits;
    pointer.handleType = kHostAllocation;
    pointer.pHostPointer = imported;
    chain(info, pointer);
  }
  const std::optional<std::uint32_t> type = memory_type(needs.memoryTypeBits, place);
  if (!type) return nullptr;
  info.memoryTypeIndex = *type;
  info.allocationSize = imported ? bytes : needs.size;
  block->allocated_bytes = static_cast<std::int64_t>(info.allocationSize);

  VkDeviceMemory memory = VK_NULL_HANDLE;
  const VkResult result = vk.vkAllocateMemory(device, &info, nullptr, &memory);
  if (is_out_of_memory(result) || result == VK_ERROR_INVALID_EXTERNAL_HANDLE) return nullptr;
  check(result, "vkAllocateMemory");
  block->memory = {device, memory, vk.vkFreeMemory};
  check(vk.vkBindBufferMemory(device, block->buffer.get(), memory, 0), "vkBindBufferMemory");

  void* host = imported;
  if (place == Place::Host && !imported)
    check(vk.vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, &host), "vkMapMemory");
  block->host = static_cast<std::byte*>(host);
  block->address = context_.address_of(block->buffer.get());
  return block;
}

Owned<VkBuffer> Allocator::make_buffer(std::int64_t bytes, VkExternalMemoryHandleTypeFlags handles) const {
  auto info = blank<VkBufferCreateInfo>(VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO);
  info.size = bytes;
  info.usage = context_.buffer_usage();
  auto external = blank<VkExternalMemoryBufferCreateInfo>(VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO);
  external.handleTypes = handles;
  if (handles != 0) chain(info, external);
  return context_.create("vkCreateBuffer", context_.vk.vkCreateBuffer, info, context_.vk.vkDestroyBuffer);
}

/// Vulkan lists the plainest and fastest type first among those with given properties.
std::optional<std::uint32_t> Allocator::memory_type(std::uint32_t allowed, Place place) const {
  constexpr VkMemoryPropertyFlags kMappable =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  const bool host = place == Place::Host;
  const VkMemoryPropertyFlags required = host ? kMappable : 0;
  const VkMemoryPropertyFlags preferred =
      host ? VK_MEMORY_PROPERTY_HOST_CACHED_BIT : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  const VkPhysicalDeviceMemoryProperties& memory = context_.physical.properties.memory;
  for (const VkMemoryPropertyFlags wanted : {required | preferred, required}) {
    for (std::uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      if ((allowed >> type & 1) != 0 && (memory.memoryTypes[type].propertyFlags & wanted) == wanted) return type;
    }
  }
  return std::nullopt;
}

}  // namespace lanecast::runtime::vulkan
