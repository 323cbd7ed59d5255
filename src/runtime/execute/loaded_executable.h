#pragma once

// An executable on a device. Any thread may call anything here.

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/execute/device.h"
#include "support/code.h"

namespace lanecast::runtime {

/// One of `Signature::inputs`: a tensor's buffer, or a scalar's bits. A size's entry is not read.
struct Argument {
  Buffer* buffer = nullptr;
  std::uint64_t bits = 0;
};

/// Each span is parallel to its list in the signature.
struct Call {
  std::span<const std::int64_t> sizes;
  std::span<const Argument> inputs;
  std::span<Buffer* const> outputs;
  /// May be empty. Whether each output holds an input of which the call takes a copy, and so outlasts a fault.
  std::span<const std::uint8_t> updated = {};
};

struct LaunchTime {
  std::string name;
  double seconds = 0;  ///< Between the device's own timestamps.
  std::int64_t operations = 0;
  std::int64_t bytes = 0;
  const Launch* launch = nullptr;  ///< The steps of a loop share one entry, with their sums.
};

class LoadedExecutable {
 public:
  /// Builds nothing yet.
  LoadedExecutable(std::shared_ptr<Device> device, std::shared_ptr<const Executable> executable);
  ~LoadedExecutable();
  LoadedExecutable(const LoadedExecutable&) = delete;
  LoadedExecutable& operator=(const LoadedExecutable&) = delete;

  const std::shared_ptr<Device>& device() const;
  const Executable& executable() const;

  /// Has the driver build, in parallel, the kernels that these sizes need. Otherwise the first call does it.
  void prepare(std::span<const std::int64_t> sizes);

  /// Starts the call. First checks the signature's requirements, and that every buffer is on this device, holds its
  /// tensor, and is an output only once and also an input only where `may_alias` allows.
  void run(const Call& call);

  /// Whether this output and input may be one buffer in a call with these sizes.
  bool may_alias(std::span<const std::int64_t> sizes, const Alias& alias);

  /// Runs the call, waits, and gives the time of each launch.
  std::vector<LaunchTime> profile(const Call& call);

  /// How many launches a call with these sizes makes, if no output is in place.
  int launch_count(std::span<const std::int64_t> sizes);

  /// The time that calls have so far waited for the driver's compiler.
  double driver_seconds() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace lanecast::runtime
