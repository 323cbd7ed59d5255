#pragma once

// An open device and its buffers. Any thread may call anything here.
//
// Work is asynchronous and runs in the order of the calls. Once a device is lost, every call on it throws
// `ErrorKind::Device`, and opening its record again gives a fresh one.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "runtime/select/record.h"

namespace lanecast::runtime {

class Device;
class Engine;
class Memory;
struct Outcome;

/// Device memory. It keeps its device open, and may be dropped while launches still use it.
class Buffer {
 public:
  Buffer(std::shared_ptr<Device> device, std::unique_ptr<Memory> memory, std::int64_t bytes);
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  std::int64_t bytes() const { return bytes_; }
  const std::shared_ptr<Device>& device() const { return device_; }
  /// Two buffers can, where one borrows host memory.
  bool overlaps(const Buffer& other) const;

  /// `data` may be reused as soon as this returns.
  void upload(std::span<const std::byte> data, std::int64_t offset = 0);
  /// Waits. Throws the fault of any call that these contents come from, each time, until they are overwritten.
  void download(std::span<std::byte> data, std::int64_t offset = 0) const;
  /// Starts a copy of all of `source`, which is on the same device, no larger, and does not overlap this.
  void copy_from(const Buffer& source);
  /// On a CPU device, waits and throws as `download` does, and gives the contents in place. Elsewhere null.
  std::byte* host_view() const;

 private:
  friend class Engine;

  std::shared_ptr<Device> device_;
  std::unique_ptr<Memory> memory_;
  std::int64_t bytes_;
  std::shared_ptr<Outcome> outcome_;  ///< Of the call that wrote it, if that may have failed.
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
  /// Makes host memory a buffer with no copy, or gives null: it takes a CPU device, and an address and a size that are
  /// multiples of `kBufferAlignment`. Dropping the buffer waits for the device, after which `data` is free again.
  std::shared_ptr<Buffer> borrow(std::span<std::byte> data);

  /// Waits for all work, and throws the first fault that no wait or read has yet reported.
  void wait();

  DeviceCounters counters() const;

  /// For the runtime's own use.
  Engine& engine() const { return *engine_; }

 private:
  DeviceRecord record_;
  std::unique_ptr<Engine> engine_;
};

}  // namespace lanecast::runtime
