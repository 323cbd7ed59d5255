#include "runtime/execute/device.h"

#include <functional>
#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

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

void check_range(std::size_t bytes, std::int64_t offset, std::int64_t size) {
  if (offset >= 0 && offset <= size && bytes <= static_cast<std::size_t>(size - offset)) return;
  fail(ErrorKind::Usage, "cannot copy {} bytes at offset {} of a buffer of {} bytes", bytes, offset, size);
}

}  // namespace

void drain_devices_at_exit() {
  run_before_drivers_exit([] {
    const std::lock_guard lock(open_devices().listing);
    for (Engine* engine : open_devices().engines) engine->drain();
  });
}

Buffer::Buffer(std::shared_ptr<Device> device, std::unique_ptr<Memory> memory, std::int64_t bytes)
    : device_(std::move(device)), memory_(std::move(memory)), bytes_(bytes) {}

Buffer::~Buffer() {
  if (drivers_are_gone()) {
    abandon(std::move(memory_));
  } else {
    device_->engine().release(std::move(memory_));
  }
}

bool Buffer::overlaps(const Buffer& other) const {
  if (this == &other) return true;
  const std::byte* mine = memory_->host;
  const std::byte* theirs = other.memory_->host;
  return mine && theirs && std::less()(mine, theirs + other.bytes_) && std::less()(theirs, mine + bytes_);
}

void Buffer::upload(std::span<const std::byte> data, std::int64_t offset) {
  check_range(data.size(), offset, bytes_);
  device_->engine().upload(*this, data, offset);
}

void Buffer::download(std::span<std::byte> data, std::int64_t offset) const {
  check_range(data.size(), offset, bytes_);
  device_->engine().download(*this, data, offset);
}

void Buffer::copy_from(const Buffer& source) {
  check_range(source.bytes_, 0, bytes_);
  if (source.device_ != device_ || overlaps(source)) {
    fail(ErrorKind::Usage, "a copy needs two separate buffers on one device");
  }
  device_->engine().copy(source, *this);
}

std::byte* Buffer::host_view() const { return device_->engine().host_view(*this); }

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
  return std::make_shared<Buffer>(shared_from_this(), engine_->allocate(bytes), bytes);
}

std::shared_ptr<Buffer> Device::borrow(std::span<std::byte> data) {
  const bool aligned =
      reinterpret_cast<std::uintptr_t>(data.data()) % kBufferAlignment == 0 && data.size() % kBufferAlignment == 0;
  if (record_.type != DeviceType::Cpu || !aligned || data.empty() ||
      std::ssize(data) > record_.target.max_buffer_bytes) {
    return nullptr;
  }
  std::unique_ptr<Memory> memory = engine_->borrow(data);
  return memory ? std::make_shared<Buffer>(shared_from_this(), std::move(memory), std::ssize(data)) : nullptr;
}

void Device::wait() { engine_->wait(); }

DeviceCounters Device::counters() const { return engine_->counters(); }

}  // namespace lanecast::runtime
