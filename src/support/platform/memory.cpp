#include "support/platform/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "support/scalar.h"

namespace lanecast {

std::int64_t physical_memory_bytes() { return std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE); }

void* allocate_aligned(std::int64_t bytes) {
  constexpr std::int64_t kAlignment = 256;
  constexpr std::int64_t kHugePageBytes = std::int64_t{2} << 20;
  if (bytes < 2 * kHugePageBytes) return std::aligned_alloc(kAlignment, round_up(bytes, kAlignment));
  // Huge pages make the first touch, and strided access, much cheaper.
  const std::int64_t whole_pages = round_up(bytes, kHugePageBytes);
  void* memory = std::aligned_alloc(kHugePageBytes, whole_pages);
  if (memory) madvise(memory, whole_pages, MADV_HUGEPAGE);
  return memory;
}

}  // namespace lanecast
