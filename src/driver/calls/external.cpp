#include "lanecast/external.h"

#include <algorithm>
#include <optional>

#include "driver/calls/handles.h"
#include "runtime/execute/engine.h"
#include "runtime/opencl/external.h"
#include "runtime/select/discovery.h"
#include "runtime/vulkan/external.h"
#include "support/fail.h"
#include "support/platform/process.h"
#include "support/scalar.h"

namespace lanecast {
namespace {

/// The Vulkan device that makes what `device` shares.
Device exporter_for(const Device& device) {
  const DeviceInfo& info = device.info();
  if (info.api == "vulkan") return device;
  for (const runtime::DeviceRecord& record : runtime::survey_devices().devices) {
    if (record.api == runtime::Api::Vulkan && record.left_out.empty() && !info.uuid.empty() &&
        record.uuid == info.uuid) {
      return detail::open_device(record, "it exports memory");
    }
  }
  fail(ErrorKind::Device, "{} cannot share memory: that takes a Vulkan driver for the same card", info.id);
}

/// Holds objects of the exporter until the work of the device that uses them has ended.
template <typename Objects>
struct Exported {
  explicit Exported(const Device& its_device) : device(its_device), exporter(exporter_for(its_device)) {}
  ~Exported() {
    if (drivers_are_gone()) {
      abandon(std::move(objects));
    } else {
      detail::opened(device)->engine().drain();
    }
  }
  Exported(const Exported&) = delete;
  Exported& operator=(const Exported&) = delete;

  bool is_imported() const { return !(device == exporter); }
  void use_exporter(const std::function<void(runtime::Queue&)>& action) const {
    detail::opened(exporter)->engine().use_queue("export", action);
  }
  void use_device(const std::function<void(runtime::Queue&)>& action) const {
    detail::opened(device)->engine().use_queue("share", action);
  }

  Device device;
  Device exporter;
  std::shared_ptr<Objects> objects;
};

struct Semaphores {
  runtime::vulkan::Owned<VkSemaphore> exported;
  std::optional<runtime::opencl::ImportedSemaphore> imported;
};

}  // namespace

struct detail::ExternalMemoryState {
  std::shared_ptr<const Exported<const runtime::vulkan::Block>> block;
  std::shared_ptr<runtime::Buffer> whole;
};

struct detail::ExternalSemaphoreState : Exported<Semaphores> {
  using Exported::Exported;
};

namespace {

/// Each once, since a second transfer of ownership would be undefined.
std::vector<const runtime::Memory*> distinct_memories(List<ExternalMemory> memories, const Device& device) {
  std::vector<const runtime::Memory*> distinct;
  for (const ExternalMemory& each : memories) {
    const detail::ExternalMemoryState& state = detail::Access::state(each);
    if (!(state.block->device == device)) {
      fail(ErrorKind::Usage, "a semaphore of {} cannot hand over memory of {}", device.info().id,
           state.block->device.info().id);
    }
    const runtime::Memory* memory = state.whole->allocation().memory.get();
    if (std::find(distinct.begin(), distinct.end(), memory) == distinct.end()) distinct.push_back(memory);
  }
  return distinct;
}

}  // namespace

ExternalMemory::ExternalMemory(const Device& device, std::int64_t bytes) {
  detail::check_fits(device, "the external memory", {ScalarType::U8, {bytes}});
  const std::int64_t capacity = round_up(std::max<std::int64_t>(bytes, 1), kBufferAlignment);
  const auto block = std::make_shared<Exported<const runtime::vulkan::Block>>(device);
  detail::check_fits(block->exporter, "the external memory", {ScalarType::U8, {bytes}});
  block->use_exporter(
      [&](runtime::Queue& queue) { block->objects = runtime::vulkan::make_exportable_block(queue, capacity); });
  const auto state = std::make_shared<detail::ExternalMemoryState>(detail::ExternalMemoryState{block, nullptr});
  state_ = state;

  std::unique_ptr<runtime::Memory> memory;
  if (block->is_imported()) {
    const int descriptor = export_descriptor();
    block->use_device(
        [&](runtime::Queue& queue) { memory = runtime::opencl::import_memory(queue, descriptor, allocated_bytes()); });
    memory->capacity = capacity;
  } else {
    memory = std::make_unique<runtime::vulkan::VulkanMemory>(block->objects, 0, capacity);
  }
  memory->owner = runtime::Memory::Owner::Application;
  state->whole = detail::opened(device)->wrap(std::move(memory));
  state->whole->allocation().owner = block;
}

std::int64_t ExternalMemory::allocated_bytes() const { return state_->block->objects->allocated_bytes; }

int ExternalMemory::export_descriptor() const {
  int descriptor = -1;
  state_->block->use_exporter(
      [&](runtime::Queue& queue) { descriptor = runtime::vulkan::export_descriptor(queue, *state_->block->objects); });
  return descriptor;
}

Tensor ExternalMemory::tensor(ScalarType type, Shape shape, std::int64_t offset) const {
  HostArray layout{type, std::move(shape)};
  const std::int64_t bytes = layout.bytes();
  const runtime::Buffer& whole = *state_->whole;
  if (offset < 0 || offset > whole.bytes() || bytes > whole.bytes() - offset) {
    fail(ErrorKind::Usage, "{} at offset {} does not fit external memory of {} bytes", to_string(type, layout.shape),
         offset, whole.bytes());
  }
  const bool is_aligned = offset % kBufferAlignment == 0;
  return detail::make_tensor(state_->block->device, std::move(layout),
                             {is_aligned ? whole.padded_view({offset, bytes}) : whole.view({offset, bytes})});
}

ExternalSemaphore::ExternalSemaphore(const Device& device) {
  const auto state = std::make_shared<detail::ExternalSemaphoreState>(device);
  state_ = state;
  state->objects = std::make_shared<Semaphores>();
  state->use_exporter(
      [&](runtime::Queue& queue) { state->objects->exported = runtime::vulkan::make_exportable_semaphore(queue); });
  if (!state->is_imported()) return;
  const int descriptor = export_descriptor();
  state->use_device([&](runtime::Queue& queue) { state->objects->imported.emplace(queue, descriptor); });
}

int ExternalSemaphore::export_descriptor() const {
  int descriptor = -1;
  state_->use_exporter([&](runtime::Queue& queue) {
    descriptor = runtime::vulkan::export_descriptor(queue, state_->objects->exported.get());
  });
  return descriptor;
}

void ExternalSemaphore::acquire(List<ExternalMemory> memories) const {
  const std::vector<const runtime::Memory*> distinct = distinct_memories(memories, state_->device);
  state_->use_device([&](runtime::Queue& queue) {
    if (const auto& imported = state_->objects->imported) return imported->acquire(queue, distinct);
    runtime::vulkan::acquire(queue, state_->objects->exported.get(), distinct);
  });
}

void ExternalSemaphore::release(List<ExternalMemory> memories) const {
  const std::vector<const runtime::Memory*> distinct = distinct_memories(memories, state_->device);
  state_->use_device([&](runtime::Queue& queue) {
    if (const auto& imported = state_->objects->imported) return imported->release(queue, distinct);
    runtime::vulkan::release(queue, state_->objects->exported.get(), distinct);
  });
}

void check_faults(const Device& device) {
  if (const auto& opened = detail::opened(device)) opened->engine().check_faults();
}

}  // namespace lanecast
