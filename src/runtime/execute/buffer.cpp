#include "runtime/execute/buffer.h"

#include <optional>
#include <utility>

#include "runtime/execute/allocation.h"
#include "runtime/execute/engine.h"
#include "support/fail.h"
#include "support/platform/process.h"
#include "support/scalar.h"

namespace lanecast::runtime {
namespace {

/// Where these bytes of a buffer with no gaps start in its allocation.
std::int64_t place_of(const Extent& extent, std::size_t bytes, std::int64_t offset) {
  if (!extent.is_dense()) bug("a transfer takes a buffer with no gaps");
  if (offset < 0 || offset > extent.bytes() || bytes > static_cast<std::size_t>(extent.bytes() - offset)) {
    fail(ErrorKind::Usage, "cannot copy {} bytes at offset {} of a buffer of {} bytes", bytes, offset, extent.bytes());
  }
  return extent.offset + offset;
}

/// How far `b` starts after `a`, if they can have bytes in common.
std::optional<std::int64_t> distance_between(const Memory& a, const Memory& b) {
  if (a.handle == b.handle) return b.start - a.start;
  if (!a.host || !b.host) return std::nullopt;
  return reinterpret_cast<std::intptr_t>(b.host) - reinterpret_cast<std::intptr_t>(a.host);
}

}  // namespace

Allocation::Allocation(std::shared_ptr<Device> its_device, std::unique_ptr<Memory> its_memory, std::int64_t its_bytes)
    : device(std::move(its_device)), memory(std::move(its_memory)), bytes(its_bytes) {}

Allocation::~Allocation() {
  if (drivers_are_gone()) {
    abandon(std::move(memory));
  } else {
    device->engine().release(*this);
  }
}

Buffer::Buffer(std::shared_ptr<Allocation> allocation, const Extent& extent, const Extent& bound)
    : allocation_(std::move(allocation)), extent_(extent), bound_(bound) {}

Buffer::~Buffer() {
  if (part_ && drivers_are_gone()) abandon(std::move(part_));
}

const std::shared_ptr<Device>& Buffer::device() const { return allocation_->device; }

std::shared_ptr<Buffer> Buffer::view(const Extent& extent) const {
  return std::make_shared<Buffer>(allocation_, extent);
}

std::shared_ptr<Buffer> Buffer::padded_view(const Extent& extent) const {
  return std::make_shared<Buffer>(allocation_, extent,
                                  Extent{extent.offset, round_up(extent.bytes(), kBufferAlignment)});
}

std::shared_ptr<Buffer> Buffer::with_surroundings() const {
  constexpr std::int64_t kWidestAlignment = 4096;
  const std::int64_t start = extent_.offset / kWidestAlignment * kWidestAlignment;
  return std::make_shared<Buffer>(allocation_, extent_,
                                  Extent{start, round_up(extent_.end(), kBufferAlignment) - start});
}

bool Buffer::is_whole() const {
  return bytes() == allocation_->bytes && allocation_->memory->owner != Memory::Owner::Application;
}

bool Buffer::overlaps(const Buffer& other) const {
  const auto distance = distance_between(*allocation_->memory, *other.allocation_->memory);
  return distance && extent_.overlaps(other.extent_.shifted(*distance));
}

bool Buffer::has_same_bytes(const Buffer& other) const {
  const auto distance = distance_between(*allocation_->memory, *other.allocation_->memory);
  return distance && extent_ == other.extent_.shifted(*distance);
}

Memory* Buffer::for_launch(bool written) const {
  Memory& whole = *allocation_->memory;
  if (bound_.bytes() == 0) return &whole;
  const std::int64_t padded = round_up(bound_.bytes(), kBufferAlignment);
  const bool owns_padding =
      padded == bound_.bytes() || (bound_.end() == allocation_->bytes && whole.owner == Memory::Owner::Lanecast);
  if (!bound_.is_dense() || bound_.offset % kBufferAlignment != 0 || bound_.offset + padded > whole.capacity ||
      (written && !owns_padding)) {
    return nullptr;
  }
  if (bound_.offset == 0) return &whole;
  std::call_once(part_made_, [&] { part_ = device()->engine().part(whole, bound_.offset, padded); });
  return part_.get();
}

void Buffer::upload(std::span<const std::byte> data, std::int64_t offset) {
  device()->engine().upload(*allocation_, data, place_of(extent_, data.size(), offset));
}

void Buffer::start_upload(std::span<const std::byte> data, std::int64_t offset) {
  device()->engine().start_upload(*allocation_, data, place_of(extent_, data.size(), offset));
}

void Buffer::download(std::span<std::byte> data, std::int64_t offset) const {
  device()->engine().download(*allocation_, data, place_of(extent_, data.size(), offset));
}

std::shared_ptr<Event> Buffer::start_download(std::span<std::byte> data, std::int64_t offset) const {
  auto download = std::make_unique<Download>(Download{data});
  const Tick tick = device()->engine().start_download(*allocation_, *download, place_of(extent_, data.size(), offset));
  return std::make_shared<Event>(device(), tick, std::move(download));
}

std::byte* Buffer::host_view() const {
  std::byte* host = device()->engine().host_view(*allocation_);
  return host ? host + place_of(extent_, 0, 0) : nullptr;
}

void Buffer::copy_from(const Buffer& source) {
  if (source.device() != device() || source.bytes() != bytes() || overlaps(source)) {
    fail(ErrorKind::Usage, "a copy needs two separate buffers of one size on one device");
  }
  device()->engine().copy(source, *this);
}

}  // namespace lanecast::runtime
