#pragma once

// What the C API's handles hide, and the border that no exception crosses.

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lanecast/c.h"
#include "lanecast/kernel.h"
#include "support/fail.h"

// NOLINTBEGIN(readability-identifier-naming)
struct lanecast_device {
  lanecast::Device handle;
  lanecast_device_info info;
};

struct lanecast_device_list {
  std::vector<lanecast::DeviceInfo> devices;
  std::vector<lanecast_device_info> infos = {};
};

struct lanecast_tensor {
  explicit lanecast_tensor(lanecast::Tensor tensor);

  lanecast::Tensor handle;
  lanecast_array layout;
};

struct lanecast_program {
  lanecast::Program handle;
  std::vector<std::string> kernel_names = handle.kernel_names();
};

struct lanecast_kernel {
  lanecast::Kernel handle;
};

struct lanecast_bundle {
  std::string bytes;
};
// NOLINTEND(readability-identifier-naming)

namespace lanecast::c {

/// Keeps the message of the exception that is being handled.
lanecast_status status_of_exception() noexcept;

template <typename Action>
lanecast_status status_of(const Action& action) noexcept {
  try {
    action();
    return LANECAST_OK;
  } catch (...) {
    return status_of_exception();
  }
}

template <typename T>
T* required(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail(ErrorKind::Usage, "'{}' is NULL", name);
  return pointer;
}

template <typename T>
std::span<T> list_of(T* items, std::size_t count, std::string_view name) {
  return {count == 0 ? items : required(items, name), count};
}

/// Gives the caller a new handle to what `make` returns.
template <typename Handle, typename Make>
lanecast_status create(Handle** result, const Make& make) noexcept {
  return status_of([&] {
    required(result, "the place for the result");
    *result = new Handle{make()};
  });
}

Options options_of(const lanecast_options* options);

}  // namespace lanecast::c
