#pragma once

#include <string>

#include "ir/module.h"
#include "ir/text/syntax.h"

namespace lanecast::ir::text {

struct KernelText {
  std::string parameters;  ///< Without the parentheses.
  std::string attributes;  ///< Each after a space.
  std::string body;        ///< With its braces.
};

/// `implied` is what the reader assumes if the attributes have no `max_groups`.
KernelText print_kernel(const Kernel& kernel, const Plan& plan, const GroupCounts& implied);

/// All of the kernel but its names, for comparing it with others.
std::string print_without_names(const Kernel& kernel, const Plan& plan);

/// ` NAME(X, Y, Z)`, without the last axes where they are `usual`.
std::string print_axes(std::string_view name, std::vector<std::string> axes, std::string_view usual);

}  // namespace lanecast::ir::text
