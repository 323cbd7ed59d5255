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

/// The driver has built a kernel, but cannot run it with as many threads as its workgroup has.
class TooManyThreads : public DriverError {
 public:
  TooManyThreads(const std::string& message, int most) : DriverError(message), allowed(most) {}

  int allowed;
};

/// Numbers the calls and copies of a device, in their order.
using Tick = std::int64_t;

/// No launch may be using it when it is destroyed.
class Memory {
 public:
  enum class Owner : std::uint8_t { Lanecast, Host, Application };

  virtual ~Memory() = default;

  std::int64_t capacity = 0;
  std::uint64_t address = 0;  ///< Where kernels find it, if they take addresses.
  std::byte* host = nullptr;  ///< Where the host finds it, on a CPU device or if it is pinned.
  /// The `cl_mem` or `VkBuffer` that holds it, and where it starts in that.
  std::uint64_t handle = 0;
  std::int64_t start = 0;
  Owner owner = Owner::Lanecast;
  Tick last_use = 0;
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
  /// Its time on the device over its estimate, or 0 until that has been measured.
  double slowness = 0;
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

/// What a queue keeps from one call of an executable to the next. It may be destroyed while launches are running.
class Recording {
 public:
  virtual ~Recording() = default;
};

enum class Direction : std::uint8_t { ToDevice, ToHost };

constexpr int kFaultWords = 256;

/// One side of a copy.
struct Region {
  Memory& memory;
  std::int64_t offset = 0;
  std::int64_t pitch = 0;  ///< From one row to the next, if there are several.
};

/// Stands for a stream's commands up to some point. 0 is its start.
using Mark = std::int64_t;

/// Commands that run in order, each seeing the writes of those before it. Anything may throw `DriverError`.
class Stream {
 public:
  virtual ~Stream() = default;

  /// Starts a copy. If one side is pinned there is one row, and the other side is not.
  virtual void copy(const Region& from, const Region& to, std::int64_t row_bytes, std::int64_t rows) = 0;
  virtual void submit() = 0;

  /// For the commands so far. It submits nothing.
  virtual Mark mark() = 0;
  /// For a mark that has been submitted.
  virtual bool has_passed(Mark mark) = 0;
  virtual void wait_for(Mark mark) = 0;
};

/// An open device. One thread calls at a time, but for `build` and `checked_target`. A lost device is one whose
/// `finish` throws.
class Queue : public Stream {
 public:
  /// The record's target without the quirks that turn out not to hold.
  virtual Target checked_target() = 0;
  /// The largest buffer that a kernel can take other than by address.
  virtual std::int64_t max_bound_bytes() const = 0;

  /// `bytes` is a multiple of `kBufferAlignment`. Null if the device is out of memory.
  virtual std::unique_ptr<Memory> allocate(std::int64_t bytes) = 0;
  /// Host memory for copies, which kernels cannot take.
  virtual std::unique_ptr<Memory> pin(std::int64_t bytes) = 0;
  /// Null if the driver cannot use this memory in place.
  virtual std::unique_ptr<Memory> borrow(std::span<std::byte> data) = 0;
  /// For kernels, and null if they cannot start there. Unlike other memory, it may be destroyed while they use it.
  virtual std::unique_ptr<Memory> part(Memory& whole, std::int64_t offset, std::int64_t bytes) = 0;
  /// The host may use `Memory::host` between these two, if no command that conflicts is left to run.
  virtual void map(Memory& memory, Direction direction) = 0;
  virtual void unmap(Memory& memory) = 0;

  /// A stream whose copies do not wait for this one's commands, or null.
  virtual Stream* side_stream() = 0;

  /// `binary` is from `Program::binary`, or empty. If the driver refuses it, the code is compiled.
  virtual std::unique_ptr<Program> build(const KernelCode& code, std::string_view binary) = 0;
  virtual void launch(const Dispatch& dispatch) = 0;
  /// Launches each, more cheaply where it is as in the last call with this recording, which starts as null.
  virtual void launch_all(std::span<const Dispatch> dispatches, std::unique_ptr<Recording>& recording) = 0;
  /// Launches, waits, and gives the seconds between the device's timestamps.
  virtual double time(const Dispatch& dispatch) = 0;

  /// A `FaultRecord` that is all 0 until a kernel writes it.
  virtual Memory& fault_word(int slot) = 0;
  /// Starts to bring these slots to the host, where `fault` finds them once the commands so far have passed.
  virtual void fetch_faults(int first, int end) = 0;
  virtual FaultRecord fault(int slot) const = 0;
  /// Sets the first slots to 0 again, while the device is idle.
  virtual void clear_faults(int end) = 0;

  /// Submits the commands so far, unless the device has enough to do and they are better sent with the next.
  virtual void offer() = 0;
  virtual std::int64_t submissions() const = 0;
  /// Waits for every command, those of the side stream too.
  virtual void finish() = 0;
};

/// A device as its API lists it.
class Adapter {
 public:
  virtual ~Adapter() = default;

  virtual std::unique_ptr<Queue> open(const DeviceRecord& record) const = 0;
  /// Whether the queue is an application's.
  virtual bool is_adopted() const { return false; }
};

/// Each adds its API's devices, unranked, and a note for whatever failed.
void list_opencl_devices(Survey& survey);
void list_vulkan_devices(Survey& survey);

}  // namespace lanecast::runtime
