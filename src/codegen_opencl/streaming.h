#pragma once

// A CPU reads each cache line before it writes to it, unless the store is non-temporal. That saves a third of the
// traffic of a simple map, but leaves nothing in the cache for the next reader.

#include <unordered_set>
#include <vector>

#include "ir/module.h"
#include "support/target.h"

namespace lanecast::codegen_opencl {

using BufferSet = std::unordered_set<const ir::Buffer*>;

/// For each kernel, the buffers that it only writes, and that are known to be too large for a CPU's cache.
std::vector<BufferSet> streamed_buffers(const ir::Module& module, const Target& target);

}  // namespace lanecast::codegen_opencl
