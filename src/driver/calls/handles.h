#pragma once

// What the public handles hide.

#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "lanecast/kernel.h"
#include "runtime/execute/device.h"

namespace lanecast::detail {

class Definition;

struct DeviceState {
  DeviceInfo info;
  std::shared_ptr<runtime::Device> opened;  ///< Null for `host`.
};

struct EventState {
  std::shared_ptr<runtime::Event> event;  ///< Null on `host`, whose work ends as it is asked for.
};

/// A tensor's bytes: a buffer or, on `host`, part of some memory.
struct Storage {
  std::shared_ptr<runtime::Buffer> buffer = {};
  std::shared_ptr<const void> owner = {};
  std::byte* memory = nullptr;
  runtime::Extent place = {};

  const runtime::Extent& extent() const { return buffer ? buffer->extent() : place; }
  /// On `host`, where it is dense.
  std::span<std::byte> host() const { return {memory + place.offset, static_cast<std::size_t>(place.bytes())}; }
  /// Other bytes of the same memory.
  Storage view(const runtime::Extent& other) const;
  bool overlaps(const Storage& other) const;
};

struct TensorState {
  Device device;
  HostArray layout;
  Storage storage;
};

struct ProgramState {
  std::vector<std::shared_ptr<const Definition>> kernels;  ///< Never empty.
};

struct Access {
  template <typename Handle>
  static auto& state(const Handle& handle) {
    return *handle.state_;
  }

  template <typename Handle, typename State>
  static Handle make(std::shared_ptr<State> state) {
    return Handle(std::move(state));
  }
};

inline const std::shared_ptr<runtime::Device>& opened(const Device& device) { return Access::state(device).opened; }
inline const Storage& storage_of(const Tensor& tensor) { return Access::state(tensor).storage; }

inline Event make_event(std::shared_ptr<runtime::Event> event) {
  return Access::make<Event>(std::make_shared<EventState>(EventState{std::move(event)}));
}

Device open_device(const runtime::DeviceRecord& record, std::string reason);
/// For the record of an application's own device.
Device adopt_device(const runtime::DeviceRecord& record);
/// Throws an `ErrorKind::Usage` unless the device has this API.
runtime::Device& opened_for(const Device& device, runtime::Api api);

Tensor make_tensor(const Device& device, HostArray layout, Storage storage);
/// A tensor within an application's memory. Throws an `ErrorKind::Usage` unless it fits.
Tensor wrap_memory(const Device& device, std::unique_ptr<runtime::Memory> memory, const HostArray& layout,
                   std::int64_t offset, std::int64_t row_pitch);
/// For a call's argument: the caller's memory if the device can work in it, and otherwise a copy.
Tensor borrow_or_copy(const Device& device, const HostArray& values);

/// Throws an `ErrorKind::Data` that gives `what`, the size and the limit.
void check_fits(const Device& device, std::string_view what, const HostArray& layout);

/// Throws an `ErrorKind::Usage` if it has elements but no data.
std::span<const std::byte> bytes_of(const HostArray& values);

/// A number as a float of type `to`. Throws an `ErrorKind::Data` if it is finite and would become infinite.
std::uint64_t rounded_bits(ScalarType from, ScalarType to, std::uint64_t bits);

/// A new, dense tensor with the same elements, on the same device.
Tensor duplicate(const Tensor& tensor);

}  // namespace lanecast::detail
