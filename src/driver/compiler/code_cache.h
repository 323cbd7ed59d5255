#pragma once

#include <functional>
#include <string_view>

#include "runtime/execute/device.h"
#include "schedule/schedule.h"
#include "support/code.h"
#include "support/declaration.h"

namespace lanecast::driver {

/// All that generated code depends on, beside the compiler itself.
struct CodeKey {
  std::string_view source_digest;
  std::string_view kernel;
  const Bindings& bindings;
  const schedule::Options& schedule;
  const runtime::Device& device;
};

/// A digest of the library's sources, which the build works out. Unlike a version, it misses no change.
std::string_view compiler_identity();

/// The code from the kernel cache on disk, or else from `compile`, which is then stored there.
Executable cached_code(const CodeKey& key, const std::function<Executable()>& compile);

}  // namespace lanecast::driver
