#include "runtime/execute/device.h"

#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

#include "runtime/execute/allocation.h"
#include "runtime/execute/engine.h"
#include "support/fail.h"
#include "support/platform/process.h"

namespace lanecast::runtime {
namespace {

struct OpenDevices {
  std::mutex opening;
  std::vector<std::weak_ptr<Device>> shared;

  std::mutex listing;
  std::vector<Engine*> engines;
};

/// Never destroyed, since the program's globals may close devices at any point of its exit.
OpenDevices& open_devices() {
  static OpenDevices* const instance = new OpenDevices;
  return *instance;
}

bool same_device(const DeviceRecord& a, const DeviceRecord& b) {
  return std::tie(a.api, a.index, a.name, a.driver, a.uuid, a.queue_family, a.target) ==
         std::tie(b.api, b.index, b.name, b.driver, b.uuid, b.queue_family, b.target);
}

}  // namespace

void drain_devices_at_exit() {
  run_before_drivers_exit([] {
    const std::lock_guard lock(open_devices().listing);
    for (Engine* engine : open_devices().engines) engine->drain();
  });
}

Event::Event(std::shared_ptr<Device> device, std::int64_t tick) : Event(std::move(device), tick, nullptr) {}

Event::Event(std::shared_ptr<Device> device, std::int64_t tick, std::unique_ptr<Download> download)
    : device_(std::move(device)), tick_(tick), download_(std::move(download)) {}

Event::~Event() {
  if (!download_) return;
  if (drivers_are_gone()) {
    abandon(std::move(download_));
  } else {
    device_->engine().release(*download_);
  }
}

bool Event::is_ready() const { return device_->engine().has_passed(tick_); }

void Event::wait() { device_->engine().wait_for(tick_, download_.get()); }

std::shared_ptr<Device> Device::open(const DeviceRecord& record) {
  check_not_forked();
  OpenDevices& devices = open_devices();
  const std::lock_guard lock(devices.opening);
  std::erase_if(devices.shared, [](const std::weak_ptr<Device>& device) { return device.expired(); });
  for (const std::weak_ptr<Device>& known : devices.shared) {
    std::shared_ptr<Device> device = known.lock();
    if (device && same_device(device->record(), record) && !device->engine().is_lost()) return device;
  }
  auto device = std::make_shared<Device>(record);
  devices.shared.push_back(device);
  return device;
}

Device::Device(DeviceRecord record) : record_(std::move(record)), engine_(std::make_unique<Engine>(record_)) {
  drain_devices_at_exit();
  const std::lock_guard lock(open_devices().listing);
  open_devices().engines.push_back(engine_.get());
}

Device::~Device() {
  if (drivers_are_gone()) {
    abandon(std::move(engine_));
    return;
  }
  const std::lock_guard lock(open_devices().listing);
  std::erase(open_devices().engines, engine_.get());
}

const Target& Device::target() const { return engine_->target(); }

std::shared_ptr<Buffer> Device::allocate(std::int64_t bytes) {
  if (bytes < 0) fail(ErrorKind::Usage, "cannot allocate {} bytes", bytes);
  return make_buffer(engine_->allocate(bytes), bytes);
}

std::shared_ptr<Buffer> Device::borrow(std::span<std::byte> data) {
  const bool aligned =
      reinterpret_cast<std::uintptr_t>(data.data()) % kBufferAlignment == 0 && data.size() % kBufferAlignment == 0;
  if (record_.type != DeviceType::Cpu || !aligned || data.empty() ||
      std::ssize(data) > record_.target.max_buffer_bytes) {
    return nullptr;
  }
  std::unique_ptr<Memory> memory = engine_->borrow(data);
  return memory ? make_buffer(std::move(memory), std::ssize(data)) : nullptr;
}

std::shared_ptr<Buffer> Device::mirror(std::span<std::byte> data) {
  std::shared_ptr<Buffer> buffer = allocate(std::ssize(data));
  buffer->upload(data);
  buffer->allocation().original = data;
  return buffer;
}

std::shared_ptr<Buffer> Device::wrap(std::unique_ptr<Memory> memory) {
  const std::int64_t bytes = memory->capacity;
  std::shared_ptr<Buffer> buffer = make_buffer(std::move(memory), bytes);
  buffer->allocation().is_shared = true;
  return buffer;
}

std::shared_ptr<Buffer> Device::make_buffer(std::unique_ptr<Memory> memory, std::int64_t bytes) {
  return std::make_shared<Buffer>(std::make_shared<Allocation>(shared_from_this(), std::move(memory), bytes),
                                  Extent{0, bytes});
}

std::shared_ptr<Event> Device::record_event() {
  return std::make_shared<Event>(shared_from_this(), engine_->add_checkpoint());
}

void Device::wait() { engine_->wait(); }

DeviceCounters Device::counters() const { return engine_->counters(); }

}  // namespace lanecast::runtime
