#include "runtime/execute/transfer.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <thread>

#include "runtime/execute/parallel.h"
#include "support/scalar.h"

namespace lanecast::runtime {
namespace {

/// Calls `action(bytes, their offset in data, staging slot, lock)` for each piece. The lock guards the queue.
template <typename Byte, typename Action>
void for_each_piece(std::span<Byte> data, int first_slot, Action action) {
  static const int threads = std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 2, kStagingSlots);
  std::mutex mutex;
  for_each_in_parallel(ceil_div(std::ssize(data), kStagingBytes), threads, [&](std::size_t piece, int worker) {
    const auto start = static_cast<std::int64_t>(piece) * kStagingBytes;
    std::unique_lock lock(mutex);
    action(data.subspan(start, std::min(std::ssize(data) - start, kStagingBytes)), start,
           (first_slot + worker) % kStagingSlots, lock);
  });
}

}  // namespace

void Transfers::upload(std::span<const std::byte> data, Memory& memory, std::int64_t offset) {
  if (memory.host) {
    queue_.map(memory);
    std::memmove(memory.host + offset, data.data(), data.size());
    queue_.unmap(memory);
    return;
  }
  // Small uploads take the slots in turn, so that one does not wait for the last.
  next_slot_ = (next_slot_ + 1) % kStagingSlots;
  for_each_piece(data, next_slot_, [&](std::span<const std::byte> piece, std::int64_t start, int slot, auto& lock) {
    std::byte* staging = queue_.staging(slot);
    lock.unlock();
    std::memcpy(staging, piece.data(), piece.size());
    lock.lock();
    queue_.copy(Direction::ToDevice, slot, memory, offset + start, std::ssize(piece));
    if (piece.size() < data.size()) queue_.submit();
  });
}

void Transfers::download(std::span<std::byte> data, Memory& memory, std::int64_t offset) {
  if (memory.host) {
    queue_.map(memory);
    std::memmove(data.data(), memory.host + offset, data.size());
    queue_.unmap(memory);
    return;
  }
  for_each_piece(data, next_slot_, [&](std::span<std::byte> piece, std::int64_t start, int slot, auto& lock) {
    queue_.copy(Direction::ToHost, slot, memory, offset + start, std::ssize(piece));
    const std::byte* staging = queue_.staging(slot);
    lock.unlock();
    std::memcpy(piece.data(), staging, piece.size());
  });
}

}  // namespace lanecast::runtime
