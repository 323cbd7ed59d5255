#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lanecast/export.h"

namespace lanecast {

namespace detail {
struct Access;
struct DeviceState;
struct EventState;
}  // namespace detail

struct QueueFamilyInfo {
  int queues = 1;
  bool graphics = false;
  bool compute = false;
  bool transfer = false;
  bool used = false;
};

struct DeviceInfo {
  std::string id;    ///< A selector for this device alone: "vulkan:0".
  std::string api;   ///< "vulkan", "opencl" or "host".
  std::string type;  ///< "discrete", "integrated", "virtual", "cpu", "other", "host" or "accelerator".
  std::string name;
  std::string driver;
  std::string uuid;  ///< Empty if the driver gives none, as is `pci`.
  std::string pci;
  int card = 0;  ///< Entries for one card share this number.
  std::int64_t memory_bytes = 0;
  std::int64_t max_tensor_bytes = 0;
  std::vector<std::string> capabilities;
  std::vector<QueueFamilyInfo> queue_families;
  bool usable = true;
  bool selected = false;
  std::string reason;  ///< Why it was selected, ranks where it does, or cannot be used.
};

/// A caller's own ranking: the highest score wins, ties keep the usual order, and no score refuses the device.
using DeviceScorer = std::function<std::optional<double>(const DeviceInfo&)>;

struct DeviceList {
  std::vector<DeviceInfo> devices;  ///< Best first.
  std::vector<std::string> notes;   ///< Why an API or a driver gave no devices.
};

/// Every device, with the one marked that `Device(selector, scorer)` would open.
LANECAST_API DeviceList devices(std::string_view selector = {}, const DeviceScorer& scorer = {});

/// A handle to the end of some of a device's work.
class LANECAST_API Event {
 public:
  /// Whether `wait` would find the work done. It does not wait.
  bool ready() const;
  /// Waits for that work alone. The event of a read then fills the caller's memory, or throws as `Tensor::read` does.
  /// Any other throws as `Device::wait` does.
  void wait() const;

 private:
  friend struct detail::Access;
  explicit Event(std::shared_ptr<const detail::EventState> state) : state_(std::move(state)) {}
  std::shared_ptr<const detail::EventState> state_;
};

/// A handle to an open device. Calls on a device are asynchronous and run in order. Any thread may use any handle.
class LANECAST_API Device {
 public:
  /// A selector is, say, "gpu", "opencl:1" or "name=H100,cpu". Without one, `LANECAST_DEVICE` or the ranking decides.
  explicit Device(std::string_view selector = {}, const DeviceScorer& scorer = {});

  const DeviceInfo& info() const;
  /// Waits for all work, and throws the first fault that has not been reported yet.
  void wait() const;
  /// For the work so far.
  Event record() const;

  /// Whether the two handles share tensors.
  bool operator==(const Device& other) const;

 private:
  friend struct detail::Access;
  explicit Device(std::shared_ptr<const detail::DeviceState> state) : state_(std::move(state)) {}
  std::shared_ptr<const detail::DeviceState> state_;
};

enum class LogLevel : std::uint8_t { Debug, Warning };

/// For the whole process; without one, messages are dropped. It runs on any thread, and must not call Lanecast.
LANECAST_API void set_log_callback(std::function<void(LogLevel, std::string_view)> callback);

/// "0.1.0"
LANECAST_API std::string_view version();

}  // namespace lanecast
