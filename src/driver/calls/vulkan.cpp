// The functions of lanecast/vulkan.h.

#include "lanecast/vulkan.h"

#include "driver/calls/handles.h"
#include "runtime/execute/engine.h"
#include "runtime/vulkan/allocator.h"
#include "runtime/vulkan/commands.h"
#include "support/fail.h"

namespace lanecast::vulkan {

using runtime::vulkan::commands_of;
using runtime::vulkan::context_of;

namespace {

runtime::Engine& engine_of(const Device& device) { return detail::opened_for(device, runtime::Api::Vulkan).engine(); }

/// An application cannot have made objects on any other.
runtime::Engine& adopted_engine_of(const Device& device) {
  runtime::Engine& engine = engine_of(device);
  if (detail::opened(device)->record().adapter->is_adopted()) return engine;
  fail(ErrorKind::Usage, "{} is Lanecast's own VkDevice; adopt the application's", device.info().id);
}

}  // namespace

Device adopt(const ExistingDevice& existing) try {
  if (!existing.instance || !existing.physical_device || !existing.device || !existing.queue) {
    fail(ErrorKind::Usage, "adopting a Vulkan device takes its instance, physical device, device and queue");
  }
  return detail::adopt_device(runtime::vulkan::read_adopted_record(existing));
} catch (const runtime::DriverError& error) {
  fail(ErrorKind::Device, "cannot adopt the Vulkan device: {}", error.what());
}

Tensor wrap(const Device& device, const Buffer& buffer, ScalarType type, Shape shape) {
  if (buffer.buffer == VK_NULL_HANDLE) fail(ErrorKind::Usage, "the buffer to wrap is null");
  auto memory = std::make_unique<runtime::vulkan::VulkanMemory>();
  memory->owner = runtime::Memory::Owner::Application;
  memory->handle = std::bit_cast<std::uint64_t>(buffer.buffer);
  memory->capacity = static_cast<std::int64_t>(buffer.size);
  adopted_engine_of(device).use_queue("wrap", [&](runtime::Queue& queue) {
    const VkBufferUsageFlags missing = context_of(queue).buffer_usage() & ~buffer.usage;
    if (missing != 0) {
      fail(ErrorKind::Usage,
           "the buffer lacks the usage {:#x}; it needs storage, both transfers and, if that feature is among those "
           "adopted, a device address",
           missing);
    }
    memory->address = context_of(queue).address_of(buffer.buffer);
  });
  return detail::wrap_memory(device, std::move(memory), {type, std::move(shape)}, buffer.offset, buffer.row_pitch);
}

Buffer buffer_of(const Tensor& tensor) {
  runtime::Engine& engine = adopted_engine_of(tensor.device());
  const runtime::Buffer& buffer = *detail::storage_of(tensor).buffer;
  const runtime::Memory& memory = *buffer.allocation().memory;
  engine.share(buffer.allocation());
  Buffer place = {.buffer = runtime::vulkan::buffer_of(memory),
                  .size = static_cast<VkDeviceSize>(memory.start + memory.capacity),
                  .offset = memory.start + buffer.extent().offset,
                  .row_pitch = tensor.row_pitch()};
  engine.use_queue("share", [&](runtime::Queue& queue) { place.usage = context_of(queue).buffer_usage(); });
  return place;
}

void wait_for(const Device& device, VkSemaphore semaphore, std::optional<std::uint64_t> value) {
  adopted_engine_of(device).use_queue("wait for", [&](runtime::Queue& queue) {
    commands_of(queue).await({semaphore, value});
  });
}

void signal(const Device& device, VkSemaphore semaphore, std::optional<std::uint64_t> value) {
  adopted_engine_of(device).use_queue("signal", [&](runtime::Queue& queue) {
    commands_of(queue).signal({semaphore, value});
  });
}

}  // namespace lanecast::vulkan
