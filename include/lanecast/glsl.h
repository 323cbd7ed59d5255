#pragma once

// Hand-written GLSL compute shaders. This is a library of its own, lanecast::glsl, because it holds glslang.

#include <string>
#include <string_view>

#include "lanecast/lanecast.h"

namespace lanecast {

/// Compiles a compute shader for Vulkan 1.1, to be run by `native_kernel`. The workgroup is the shader's own;
/// `signature`, `groups` and the shader's bindings are as `NativeCode` describes.
/// Throws glslang's report, with its line numbers, as an `ErrorKind::Program`.
LANECAST_API NativeCode compile_glsl(std::string_view source, std::string signature, std::string groups);

}  // namespace lanecast
