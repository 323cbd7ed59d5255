#pragma once

#include <string_view>

#include "ir/module.h"
#include "support/code.h"

namespace lanecast::codegen_opencl {

/// Spells a module in the legal form (ir/passes/passes.h) as OpenCL C 1.2, one program for each kernel.
Executable emit(const ir::Module& module, const Target& target);

/// Has clang check `source`, with only the target's own extensions. Throws clang's report as an
/// `ErrorKind::Internal`, or an `ErrorKind::Usage` if clang cannot be run.
void validate(std::string_view source, const Target& target);

}  // namespace lanecast::codegen_opencl
