#pragma once

// A CPU reads each cache line before it writes to it, unless the store is non-temporal. That saves a quarter of the
// traffic of a simple map. It leaves nothing in the cache, and is several times slower where a thread's stores jump
// about or alternate between rows.

#include <vector>

#include "ir/module.h"
#include "support/target.h"

namespace lanecast::codegen_opencl {

/// For each kernel, the store that should be non-temporal, or null: the only one that it has of whole cache lines, if
/// a loop writes them one after another to a buffer that is too large for the cache.
std::vector<const ir::Store*> streaming_stores(const ir::Module& module, const Target& target);

}  // namespace lanecast::codegen_opencl
