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

/// A tensor's bytes.
struct Storage {
  std::shared_ptr<const void> owner = {};        ///< Of `host`. First, so that it outlives the buffer.
  std::shared_ptr<runtime::Buffer> buffer = {};  ///< Null on `host`.
  std::span<std::byte> host = {};                ///< On `host`, and where the buffer is borrowed.

  bool overlaps(const Storage& other) const;
};

struct TensorState {
  Device device;
  HostArray layout;
  std::shared_ptr<const Storage> storage;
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
inline const Storage& storage_of(const Tensor& tensor) { return *Access::state(tensor).storage; }

Device open_device(const runtime::DeviceRecord& record, std::string reason);

/// Throws an `ErrorKind::Data` that gives `what`, the size and the limit.
void check_fits(const Device& device, std::string_view what, const HostArray& layout);

/// Throws an `ErrorKind::Usage` if it has elements but no data.
std::span<const std::byte> bytes_of(const HostArray& values);

/// A number as a float of type `to`. Throws an `ErrorKind::Data` if it is finite and would become infinite.
std::uint64_t rounded_bits(ScalarType from, ScalarType to, std::uint64_t bits);

/// A new tensor with the same elements, on the same device.
Tensor duplicate(const Tensor& tensor);

}  // namespace lanecast::detail
