#pragma once

// What an executable is before either emitter has written its code.

#include <string>
#include <string_view>
#include <vector>

#include "ir/module.h"
#include "support/code.h"

namespace lanecast::ir {

/// The executable of a legal module, complete but for each `KernelCode::code`.
Executable outline_executable(const Module& module, const Target& target);

/// Each kernel's `KernelCode::entry`.
std::vector<std::string> entry_names(const Module& module);

/// The start of a name in ASCII letters, digits and "_". Other bytes become hexadecimal digits: "σ" is "xcf83".
std::string ascii_name(std::string_view name);

}  // namespace lanecast::ir
