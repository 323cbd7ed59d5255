#pragma once

// An open device, and points in its work. Any thread may call anything here.
//
// Work is asynchronous and runs in the order of the calls. Once a device is lost, every call on it throws
// `ErrorKind::Device`, and opening its record again gives a fresh one.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "runtime/execute/buffer.h"
#include "runtime/select/record.h"

namespace lanecast::runtime {

class Engine;
struct Download;

/// The end of some of a device's work.
class Event {
 public:
  Event(std::shared_ptr<Device> device, std::int64_t tick);
  Event(std::shared_ptr<Device> device, std::int64_t tick, std::unique_ptr<Download> download);
  ~Event();
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  /// Whether `wait` would return at once.
  bool is_ready() const;
  /// Completes its download and throws as `Buffer::download` does or, if it has none, throws as `Device::wait` does.
  void wait();

 private:
  std::shared_ptr<Device> device_;
  std::int64_t tick_;
  std::unique_ptr<Download> download_;
};

struct DeviceCounters {
  std::int64_t kernels_compiled = 0;  ///< By the driver.
  std::int64_t submissions = 0;
  std::int64_t allocations = 0;  ///< Those that the pool could not serve.
  std::int64_t held_bytes = 0;   ///< In buffers, temporaries and the pool.
};

class Device : public std::enable_shared_from_this<Device> {
 public:
  /// The same object for as long as anything holds it and it is not lost. Not for `host`.
  static std::shared_ptr<Device> open(const DeviceRecord& record);

  explicit Device(DeviceRecord record);
  ~Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  const DeviceRecord& record() const { return record_; }
  /// Compile for this one, not the record's: it lacks any quirk that failed its check.
  const Target& target() const;

  /// With arbitrary contents. Throws `ErrorKind::Data`, with the size and the limit, if the device could never hold it.
  std::shared_ptr<Buffer> allocate(std::int64_t bytes);
  /// Uses host memory with no copy, or gives null: it takes a CPU device, and an address and a size that are
  /// multiples of `kBufferAlignment`. Dropping the buffer waits for its work, after which `data` is free again.
  std::shared_ptr<Buffer> borrow(std::span<std::byte> data);
  /// A copy of host memory. What calls write to it goes back there once a wait has seen them end, or it is dropped.
  std::shared_ptr<Buffer> mirror(std::span<std::byte> data);
  /// All of an application's memory.
  std::shared_ptr<Buffer> wrap(std::unique_ptr<Memory> memory);

  /// For the work so far.
  std::shared_ptr<Event> record_event();
  /// Waits for all work, and throws the first fault that no wait or read has yet reported.
  void wait();

  DeviceCounters counters() const;

  /// For the runtime's own use.
  Engine& engine() const { return *engine_; }

 private:
  std::shared_ptr<Buffer> make_buffer(std::unique_ptr<Memory> memory, std::int64_t bytes);

  DeviceRecord record_;
  std::unique_ptr<Engine> engine_;
};

}  // namespace lanecast::runtime
