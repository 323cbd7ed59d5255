#pragma once

#include <gmock/gmock.h>

#include <mutex>
#include <string>
#include <vector>

#include "common/environment.h"
#include "lanecast/lanecast.h"

namespace lanecast {

using Floats = std::vector<float>;
using testing::ElementsAre;
using testing::HasSubstr;

inline constexpr const char* kAxpy =
    "kernel axpy(x: f32[N], y: f32[N], alpha: f32 = 2) -> (z: f32[N]) { z[i] = alpha * x[i] + y[i] }";

inline Tensor upload(const Device& device, const Floats& values) {
  return {device, view(values, {std::ssize(values)})};
}

inline auto Fails(ErrorKind kind, const std::string& words) {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::kind, kind), testing::Property(&Error::what, HasSubstr(words))));
}

/// While it lives, the caches are in an empty folder, and it counts what is compiled.
class FreshCache {
 public:
  FreshCache() {
    set_log_callback([this](LogLevel, std::string_view message) {
      const std::lock_guard lock(mutex_);
      if (message.starts_with("compiling kernel")) ++compiled_;
    });
  }

  ~FreshCache() { set_log_callback({}); }

  int compiled() const { return compiled_; }

 private:
  ScratchFolder folder_;
  std::mutex mutex_;
  int compiled_ = 0;
};

}  // namespace lanecast
