#pragma once

#include "ir/module.h"
#include "support/target.h"

namespace lanecast::ir {

/// Checks the rules that stmt.h states, and the launches against their kernels. Throws `ErrorKind::Program`, at the
/// statement's place in `Module::source` where it has one.
void verify(const Module& module);

/// Checks, beyond `verify`, that the module is in the legal form: an emitter for `target` can spell it as it stands.
void verify_legal(const Module& module, const Target& target);

}  // namespace lanecast::ir
