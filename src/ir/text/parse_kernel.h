#pragma once

#include <string>
#include <unordered_map>

#include "ir/module.h"
#include "ir/text/syntax.h"
#include "ir/text/tokens.h"

namespace lanecast::ir::text {

/// The place of each message in `Plan::faults`.
using FaultNumbers = std::unordered_map<std::string, int>;

/// Reads `in [LOW, HIGH]` and `align N`, where written, over `facts`.
Facts parse_promise(Tokens& tokens, Type type, Facts facts);

/// Reads `{ … }` into a kernel that has its parameters and its workgroup. Adds new messages to the module's faults.
void parse_kernel_body(Tokens& tokens, Module& module, Kernel& kernel, const GroupCounts& groups, FaultNumbers& faults);

}  // namespace lanecast::ir::text
