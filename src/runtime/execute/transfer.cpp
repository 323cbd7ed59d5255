#include "runtime/execute/transfer.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <thread>
#include <utility>

#include "runtime/execute/parallel.h"
#include "runtime/execute/pool.h"
#include "support/scalar.h"

namespace lanecast::runtime {
namespace {

constexpr std::int64_t kSlotBytes = std::int64_t{2} << 20;
constexpr std::int64_t kMaxKeptPinnedBytes = std::int64_t{512} << 20;

}  // namespace

/// Calls `action(bytes, their offset in data, slot, lock)` for each piece. The lock guards the stream.
template <typename Byte, typename Action>
void Transfers::for_each_piece(std::span<Byte> data, Action action) {
  static const int threads = std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 2, kSlots);
  std::mutex mutex;
  for_each_in_parallel(ceil_div(std::ssize(data), kSlotBytes), threads, [&](std::size_t piece, int worker) {
    const auto start = static_cast<std::int64_t>(piece) * kSlotBytes;
    std::unique_lock lock(mutex);
    Slot& slot = slots_[(next_slot_ + worker) % kSlots];
    if (!slot.pinned) slot.pinned = queue_.pin(kSlotBytes);
    action(data.subspan(start, std::min(std::ssize(data) - start, kSlotBytes)), start, slot, lock);
  });
}

void Transfers::upload(std::span<const std::byte> data, Memory& memory, std::int64_t offset) {
  // Small uploads take the slots in turn, so that one does not wait for the last.
  next_slot_ = (next_slot_ + 1) % kSlots;
  for_each_piece(data, [&](std::span<const std::byte> piece, std::int64_t start, Slot& slot, auto& lock) {
    stream_.wait_for(slot.last_copy);
    lock.unlock();
    std::memcpy(slot.pinned->host, piece.data(), piece.size());
    lock.lock();
    stream_.copy({*slot.pinned}, {memory, offset + start}, std::ssize(piece), 1);
    slot.last_copy = stream_.mark();
    if (piece.size() < data.size()) stream_.submit();
  });
}

void Transfers::download(std::span<std::byte> data, Memory& memory, std::int64_t offset) {
  for_each_piece(data, [&](std::span<std::byte> piece, std::int64_t start, Slot& slot, auto& lock) {
    stream_.copy({memory, offset + start}, {*slot.pinned}, std::ssize(piece), 1);
    slot.last_copy = stream_.mark();
    stream_.wait_for(slot.last_copy);
    lock.unlock();
    std::memcpy(piece.data(), slot.pinned->host, piece.size());
  });
}

std::unique_ptr<Memory> PinnedPool::take(std::int64_t bytes) {
  const std::int64_t capacity = Pool::capacity_for(bytes);
  std::unique_ptr<Memory> found;
  for (std::unique_ptr<Memory>& memory : kept_) {
    if (!timeline_.has_passed(memory->last_use)) continue;
    const bool fits = !found && memory->capacity == capacity;
    if (!fits && !is_full()) continue;
    kept_bytes_ -= memory->capacity;
    if (fits) std::swap(found, memory);
    memory.reset();
  }
  std::erase(kept_, nullptr);
  return found ? std::move(found) : queue_.pin(capacity);
}

void PinnedPool::give(std::unique_ptr<Memory> memory) {
  kept_bytes_ += memory->capacity;
  kept_.push_back(std::move(memory));
}

bool PinnedPool::is_full() const { return kept_bytes_ > kMaxKeptPinnedBytes; }

}  // namespace lanecast::runtime
