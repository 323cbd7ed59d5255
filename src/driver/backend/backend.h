#pragma once

// From kernel IR to device code. It needs neither the front end nor a driver.

#include <string>

#include "ir/passes/passes.h"
#include "support/code.h"

namespace lanecast::driver {

/// Verifies, legalises and emits, on a deep stack. The module's pool grows, so no other thread may use it meanwhile.
Executable generate_code(ir::Module module, const Target& target, const ir::PassObserver& observer = {});

/// Has clang or SPIRV-Tools check every kernel.
void validate(const Executable& executable, const Target& target);

/// All that another host needs to launch the code, as docs/command.md describes it.
std::string plan_json(const Executable& executable);

/// "NAME.cl" or "NAME.spv"
std::string file_name(const KernelCode& kernel, CodeFormat format);

}  // namespace lanecast::driver
