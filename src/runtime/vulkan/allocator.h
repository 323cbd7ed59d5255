#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "runtime/vulkan/context.h"

namespace lanecast::runtime::vulkan {

/// One allocation of the driver's, with one buffer over all of it.
struct Block {
  Owned<VkDeviceMemory> memory;
  Owned<VkBuffer> buffer;
  std::int64_t allocated_bytes = 0;
  std::uint64_t address = 0;
  std::byte* host = nullptr;
  std::shared_ptr<const void> token;  ///< The allocator counts its blocks by the copies of this.
};

struct VulkanMemory final : Memory {
  VulkanMemory() = default;
  VulkanMemory(std::shared_ptr<const Block> whole, std::int64_t offset, std::int64_t bytes);
  /// A part of other memory, which it does not keep alive.
  VulkanMemory(const Memory& whole, std::int64_t offset, std::int64_t bytes);

  std::shared_ptr<const Block> block;
};

inline VkBuffer buffer_of(const Memory& memory) { return std::bit_cast<VkBuffer>(memory.handle); }

/// No device asks for more between the offsets of storage buffers.
constexpr std::int64_t kMaxOffsetAlignment = 256;

class Allocator {
 public:
  explicit Allocator(const Context& context) : context_(context) {}

  /// These give null as `Queue`'s do.
  std::unique_ptr<Memory> allocate(std::int64_t bytes);
  std::unique_ptr<Memory> borrow(std::span<std::byte> data);

  /// Host memory that the device can reach.
  std::shared_ptr<const Block> pinned(std::int64_t bytes);
  /// One that can leave as an opaque file descriptor, or null.
  std::shared_ptr<const Block> exportable(std::int64_t bytes);

 private:
  enum class Place : std::uint8_t { Device, Host };

  std::shared_ptr<const Block> make_block(std::int64_t bytes, Place place, std::byte* imported, bool exported = false);
  Owned<VkBuffer> make_buffer(std::int64_t bytes, VkExternalMemoryHandleTypeFlags handles) const;
  Place usual_place() const { return context_.record.type == DeviceType::Cpu ? Place::Host : Place::Device; }
  std::optional<std::uint32_t> memory_type(std::uint32_t allowed, Place place) const;

  const Context& context_;
  /// Small buffers are cut from shared blocks, since drivers allow few allocations and make them slowly.
  std::weak_ptr<const Block> shared_block_;
  std::int64_t shared_block_used_ = 0;
  std::shared_ptr<const void> token_ = std::make_shared<char>();
};

}  // namespace lanecast::runtime::vulkan
