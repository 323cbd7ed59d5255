#pragma once

#include <string>
#include <string_view>

#include "ir/module.h"
#include "support/code.h"

namespace lanecast::codegen_spirv {

/// Spells a module in the legal form (ir/passes/passes.h) as SPIR-V for Vulkan, one binary for each kernel.
Executable emit(const ir::Module& module, const Target& target);

/// Has `spirv-val` check `binary` against the target's Vulkan version. Throws its report as an `ErrorKind::Internal`,
/// or an `ErrorKind::Usage` if it cannot be run.
void validate(std::string_view binary, const Target& target);

/// The assembly that `spirv-dis` gives, with the user's names and no banner.
std::string disassemble(std::string_view binary);

}  // namespace lanecast::codegen_spirv
