#include "runtime/opencl/memory.h"

#include <atomic>
#include <utility>

namespace lanecast::runtime::opencl {

ClMemory::ClMemory(Owned<cl_mem> its_buffer, std::int64_t bytes, void* its_host) : buffer(std::move(its_buffer)) {
  static std::atomic<std::uint64_t> last_serial = 0;
  serial = ++last_serial;
  capacity = bytes;
  host = static_cast<std::byte*>(its_host);
  handle = reinterpret_cast<std::uintptr_t>(buffer.get());
}

ClMemory::~ClMemory() {
  if (mapped_by) cl().clEnqueueUnmapMemObject(mapped_by, buffer.get(), host, 0, nullptr, nullptr);
}

}  // namespace lanecast::runtime::opencl
