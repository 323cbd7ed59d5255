#pragma once

// What the runtime needs of an API. `opencl/` and `vulkan/` each implement this, and nothing else knows them.

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "runtime/select/discovery.h"
#include "runtime/select/record.h"
#include "support/code.h"
#include "support/fault_record.h"

namespace lanecast::runtime {

/// A driver's call failed. The runtime adds the device and the kernel, and throws `Error` in its place.
class DriverError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// No launch may be using it when it is destroyed.
class Memory {
 public:
  virtual ~Memory() = default;

  std::int64_t capacity = 0;
  std::uint64_t address = 0;  ///< Where kernels find it, if they take addresses.
  std::byte* host = nullptr;  ///< Where the host finds it, on a CPU device.
  bool borrowed = false;
};

/// A kernel that the driver has built. No launch may be using it when it is destroyed.
class Program {
 public:
  virtual ~Program() = default;

  /// What lets `Queue::build` skip the compiler next time. Empty if there is no such thing.
  virtual std::string binary() const = 0;

  bool from_binary = false;
  /// The driver goes on compiling, on a thread of its own, when the kernel is first launched.
  bool compiles_at_launch = false;
};

using Grid = std::array<std::int64_t, 3>;

struct Dispatch {
  Program* program = nullptr;
  const KernelCode* code = nullptr;
  std::span<Memory* const> buffers;  ///< With the spilled block, if there is one, last.
  std::span<const std::byte> block;  ///< As `ArgumentLayout` describes it.
  Grid first_group = {};
  Grid groups = {};
  double seconds = 0;  ///< An estimate, on the high side.
};

enum class Direction : std::uint8_t { ToDevice, ToHost };

constexpr int kStagingSlots = 8;
constexpr std::int64_t kStagingBytes = std::int64_t{2} << 20;
constexpr int kFaultWords = 256;

/// An open device. Commands run in order, and each sees the writes of those before it. One thread calls at a time,
/// but for `build` and `checked_target`. Anything may throw `DriverError`; a lost device is one whose `finish` does.
class Queue {
 public:
  virtual ~Queue() = default;

  /// The record's target without the quirks that turn out not to hold.
  virtual Target checked_target() = 0;
  /// The largest buffer that a kernel can take other than by address.
  virtual std::int64_t max_bound_bytes() const = 0;

  /// `bytes` is a multiple of `kBufferAlignment`. Null if the device is out of memory.
  virtual std::unique_ptr<Memory> allocate(std::int64_t bytes) = 0;
  /// Null if the driver cannot use this memory in place.
  virtual std::unique_ptr<Memory> borrow(std::span<std::byte> data) = 0;
  /// Waits, after which `Memory::host` is up to date and the host's to use until `unmap`.
  virtual void map(Memory& memory) = 0;
  virtual void unmap(Memory& memory) = 0;

  /// `kStagingBytes` of pinned memory, once the last copy through it has ended.
  virtual std::byte* staging(int slot) = 0;
  /// Starts a copy between the start of a staging slot and device memory.
  virtual void copy(Direction direction, int slot, Memory& memory, std::int64_t offset, std::int64_t bytes) = 0;
  /// Starts a copy between the starts of two pieces of device memory.
  virtual void duplicate(Memory& source, Memory& destination, std::int64_t bytes) = 0;

  /// `binary` is from `Program::binary`, or empty. If the driver refuses it, the code is compiled.
  virtual std::unique_ptr<Program> build(const KernelCode& code, std::string_view binary) = 0;
  virtual void launch(const Dispatch& dispatch) = 0;
  /// Launches, waits, and gives the seconds between the device's timestamps.
  virtual double time(const Dispatch& dispatch) = 0;

  /// A `FaultRecord` that is all 0 until a kernel writes it.
  virtual Memory& fault_word(int slot) = 0;

  /// Submits the commands so far, unless the device has enough to do and they are better sent with the next.
  virtual void offer() = 0;
  virtual void submit() = 0;
  virtual std::int64_t submissions() const = 0;
  /// Waits for every command, then reads the first fault words and clears them.
  virtual void finish(std::span<FaultRecord> fault_words) = 0;
};

/// A device as its API lists it.
class Adapter {
 public:
  virtual ~Adapter() = default;

  virtual std::unique_ptr<Queue> open(const DeviceRecord& record) const = 0;
};

/// Each adds its API's devices, unranked, and a note for whatever failed.
void list_opencl_devices(Survey& survey);
void list_vulkan_devices(Survey& survey);

}  // namespace lanecast::runtime
