#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>

#include "runtime/opencl/api.h"

namespace lanecast::runtime::opencl {

struct ClMemory final : Memory {
  ClMemory(Owned<cl_mem> its_buffer, std::int64_t bytes, void* its_host);
  ~ClMemory() override;
  ClMemory(const ClMemory&) = delete;
  ClMemory& operator=(const ClMemory&) = delete;

  static const ClMemory& of(const Memory& memory) { return static_cast<const ClMemory&>(memory); }
  /// A CPU's pinned memory is plain memory, with no buffer.
  bool is_pinned() const { return mapped_by != nullptr || !buffer; }

  std::unique_ptr<void, decltype(&std::free)> storage{nullptr, std::free};
  Owned<cl_mem> buffer;
  /// Unlike the handle, never used again for other memory.
  std::uint64_t serial;
  /// For pinned memory, which stays mapped: the queue through which to unmap it.
  cl_command_queue mapped_by = nullptr;
};

}  // namespace lanecast::runtime::opencl
