#pragma once

#include <cstdint>

namespace lanecast {

std::int64_t physical_memory_bytes();

/// For a large array, aligned to at least 256 bytes. Null if there is no room. `std::free` frees it.
void* allocate_aligned(std::int64_t bytes);

}  // namespace lanecast
