#pragma once

// Device memory, and views of it. Any thread may call anything here.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <utility>

#include "runtime/execute/extent.h"

namespace lanecast::runtime {

struct Allocation;
class Device;
class Event;
class Memory;

/// Some or all of an allocation. It keeps its device open, and may be dropped while launches still use it.
class Buffer {
 public:
  Buffer(std::shared_ptr<Allocation> allocation, const Extent& extent)
      : Buffer(std::move(allocation), extent, extent) {}
  Buffer(std::shared_ptr<Allocation> allocation, const Extent& extent, const Extent& bound);
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  const std::shared_ptr<Device>& device() const;
  Allocation& allocation() const { return *allocation_; }
  const Extent& extent() const { return extent_; }
  std::int64_t bytes() const { return extent_.bytes(); }
  /// Whether it is all of its allocation, and that is Lanecast's own or the host's.
  bool is_whole() const;
  /// Other bytes of the same allocation.
  std::shared_ptr<Buffer> view(const Extent& extent) const;

  /// Likewise, from an aligned offset. Launches may take the bytes up to the next boundary to be its own.
  std::shared_ptr<Buffer> padded_view(const Extent& extent) const;

  /// The same bytes, for a kernel that is told where they lie: its launches get an aligned stretch around them.
  std::shared_ptr<Buffer> with_surroundings() const;
  /// What launches get.
  const Extent& bound() const { return bound_; }

  bool overlaps(const Buffer& other) const;
  bool has_same_bytes(const Buffer& other) const;

  /// What a launch takes for it. Null if it has gaps or starts where no kernel can, or if the bytes that a kernel
  /// takes to be its own, up to the next boundary, are not.
  Memory* for_launch(bool written) const;

  // These are for a buffer with no gaps. `data` may be reused as soon as an upload returns.
  void upload(std::span<const std::byte> data, std::int64_t offset = 0);
  /// Never waits for the device.
  void start_upload(std::span<const std::byte> data, std::int64_t offset);
  /// Waits for the work that writes it, and throws the faults of that as `Provenance` says.
  void download(std::span<std::byte> data, std::int64_t offset = 0) const;
  /// The event fills `data`.
  std::shared_ptr<Event> start_download(std::span<std::byte> data, std::int64_t offset) const;
  /// On a CPU device, waits for the work that uses it, throws as `download` does, and gives the contents in place.
  /// Elsewhere null.
  std::byte* host_view() const;

  /// Starts a copy of `source`, which is on the same device, of the same size, and apart. One of them has no gaps.
  void copy_from(const Buffer& source);

 private:
  std::shared_ptr<Allocation> allocation_;
  Extent extent_;
  Extent bound_;
  mutable std::once_flag part_made_;
  mutable std::unique_ptr<Memory> part_;
};

}  // namespace lanecast::runtime
