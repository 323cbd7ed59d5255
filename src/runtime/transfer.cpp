#include "runtime/transfer.h"

#include <algorithm>
#include <cstring>

#include "support/scalar.h"

namespace lanecast::runtime {
namespace {

template <typename Byte>
std::span<Byte> piece_of(std::span<Byte> data, std::int64_t piece) {
  const std::span<Byte> rest = data.subspan(piece * kStagingBytes);
  return rest.first(std::min<std::size_t>(rest.size(), kStagingBytes));
}

}  // namespace

void Transfers::upload(std::span<const std::byte> data, Memory& memory, std::int64_t offset) {
  if (memory.host) {
    queue_.map(memory);
    std::memmove(memory.host + offset, data.data(), data.size());
    queue_.unmap(memory);
    return;
  }
  const std::int64_t pieces = ceil_div(std::ssize(data), kStagingBytes);
  for (std::int64_t piece = 0; piece < pieces; ++piece) {
    const std::span<const std::byte> bytes = piece_of(data, piece);
    std::memcpy(queue_.staging(next_slot_), bytes.data(), bytes.size());
    queue_.copy(Direction::ToDevice, next_slot_, memory, offset + piece * kStagingBytes, std::ssize(bytes));
    next_slot_ = (next_slot_ + 1) % kStagingSlots;
    if (pieces > 1) queue_.submit();
  }
}

void Transfers::download(std::span<std::byte> data, Memory& memory, std::int64_t offset) {
  if (memory.host) {
    queue_.map(memory);
    std::memmove(data.data(), memory.host + offset, data.size());
    queue_.unmap(memory);
    return;
  }
  const std::int64_t pieces = ceil_div(std::ssize(data), kStagingBytes);
  const auto slot_of = [](std::int64_t piece) { return static_cast<int>(piece % kStagingSlots); };
  std::int64_t started = 0;
  for (std::int64_t piece = 0; piece < pieces; ++piece) {
    for (; started < std::min(pieces, piece + kStagingSlots); ++started) {
      queue_.copy(Direction::ToHost, slot_of(started), memory, offset + started * kStagingBytes,
                  std::ssize(piece_of(data, started)));
      queue_.submit();
    }
    const std::span<std::byte> bytes = piece_of(data, piece);
    std::memcpy(bytes.data(), queue_.staging(slot_of(piece)), bytes.size());
  }
}

}  // namespace lanecast::runtime
