// The engine's copies: to the device, from it, and within it.

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/execute/engine.h"

namespace lanecast::runtime {

void Engine::upload(Allocation& allocation, std::span<const std::byte> data, std::int64_t offset) {
  const auto lock = enter();
  guarded("write", "", [&] {
    Memory& memory = *allocation.memory;
    if (data.empty()) return;
    if (memory.host) {
      reach(last_access(allocation, memory.last_use));
      queue_->map(memory, Direction::ToDevice);
      std::memmove(memory.host + offset, data.data(), data.size());
      queue_->unmap(memory);
    } else {
      allocation.last_write = memory.last_use = begin_command();
      transfers_.upload(data, memory, offset);
      queue_->offer();
    }
  });
  note_upload(allocation, data, offset);
}

void Engine::start_upload(Allocation& allocation, std::span<const std::byte> data, std::int64_t offset) {
  const auto lock = enter();
  guarded("write", "", [&] {
    if (data.empty()) return;
    refresh(allocation);
    std::unique_ptr<Memory> taken = take_pinned(std::ssize(data));
    std::memcpy(taken->host, data.data(), data.size());
    Memory& pinned = *taken;
    pinned.last_use = allocation.last_write = allocation.memory->last_use = begin_command();
    pinned_.give(std::move(taken));
    queue_->copy({pinned}, {*allocation.memory, offset}, std::ssize(data), 1);
  });
  note_upload(allocation, data, offset);
}

void Engine::download(Allocation& allocation, std::span<std::byte> data, std::int64_t offset) {
  const auto lock = enter();
  guarded("read", "", [&] {
    refresh(allocation);
    std::vector<std::shared_ptr<Outcome>> doubts;
    allocation.provenance.add_doubts_to(doubts);
    if (!doubts.empty()) reach(allocation.last_write);
    allocation.provenance.throw_if_failed();
    fetch(allocation, data, offset);
    write_back();
  });
}

Tick Engine::start_download(Allocation& allocation, Download& download, std::int64_t offset) {
  const auto lock = enter();
  return guarded("read", "", [&] {
    refresh(allocation);
    const std::int64_t bytes = std::ssize(download.destination);
    std::unique_ptr<Memory> pinned = take_pinned(bytes);
    pinned->last_use = allocation.memory->last_use = begin_command();
    try {
      if (bytes > 0) queue_->copy({*allocation.memory, offset}, {*pinned}, bytes, 1);
      timeline_.add_checkpoint();
    } catch (...) {
      pinned_.give(std::move(pinned));
      throw;
    }
    download.pinned = std::move(pinned);
    download.provenance = allocation.provenance;
    return timeline_.now();
  });
}

void Engine::release(Download& download) noexcept try {
  const std::lock_guard lock(mutex_);
  if (download.pinned) pinned_.give(std::move(download.pinned));
} catch (const std::bad_alloc&) {
  drain();
}

void Engine::copy(const Buffer& source, const Buffer& destination) {
  const auto lock = enter();
  Allocation& from = source.allocation();
  Allocation& to = destination.allocation();
  guarded("copy", "", [&] {
    refresh(from);
    refresh(to);
    from.memory->last_use = begin_command();
    const RowCopy rows(source.extent(), destination.extent());
    if (source.bytes() == 0) return;
    queue_->copy({*from.memory, source.extent().offset, rows.from_pitch},
                 {*to.memory, destination.extent().offset, rows.to_pitch}, rows.row_bytes, rows.rows);
    queue_->offer();
  });
  std::vector<std::shared_ptr<Outcome>> causes;
  from.provenance.add_doubts_to(causes);
  note_write(to, outcomes_.add(std::move(causes), nullptr), !destination.is_whole());
}

std::byte* Engine::host_view(Allocation& allocation) {
  Memory& memory = *allocation.memory;
  if (!memory.host) return nullptr;
  const auto lock = enter();
  guarded("read", "", [&] {
    refresh(allocation);
    reach(last_access(allocation, memory.last_use));
    allocation.provenance.throw_if_failed();
    queue_->map(memory, Direction::ToDevice);
    queue_->unmap(memory);
    write_back();
  });
  return memory.host;
}

Tick Engine::last_access(const Allocation& allocation, Tick tick) {
  return allocation.is_shared ? begin_command() : tick;
}

void Engine::fetch(Allocation& allocation, std::span<std::byte> data, std::int64_t offset) {
  Memory& memory = *allocation.memory;
  const Tick written = last_access(allocation, allocation.last_write);
  if (memory.host || data.empty()) {
    reach(written);
    if (data.empty()) return;
    queue_->map(memory, Direction::ToHost);
    std::memmove(data.data(), memory.host + offset, data.size());
    queue_->unmap(memory);
  } else if (timeline_.has_long_work_after(written) && queue_->side_stream()) {
    reach(written);
    if (!side_transfers_) side_transfers_.emplace(*queue_, *queue_->side_stream());
    side_transfers_->download(data, memory, offset);
  } else {
    transfers_.download(data, memory, offset);
    finish();
  }
}

std::unique_ptr<Memory> Engine::take_pinned(std::int64_t bytes) {
  timeline_.poll();
  if (pinned_.is_full()) finish();
  return pinned_.take(bytes);
}

void Engine::note_upload(Allocation& allocation, std::span<const std::byte> data, std::int64_t offset) {
  if (std::ssize(data) == allocation.bytes) allocation.provenance = {};
  if (!allocation.original.empty() && !data.empty()) {
    std::memmove(allocation.original.data() + offset, data.data(), data.size());
  }
}

void Engine::note_write(Allocation& allocation, const std::shared_ptr<Outcome>& outcome, bool updates) {
  allocation.last_write = allocation.memory->last_use = timeline_.now();
  if (updates) {
    outcomes_.update(allocation.provenance, outcome);
  } else {
    allocation.provenance = {outcome, nullptr};
  }
  if (!allocation.original.empty() && std::count(changed_mirrors_.begin(), changed_mirrors_.end(), &allocation) == 0) {
    changed_mirrors_.push_back(&allocation);
  }
}

void Engine::refresh(Allocation& allocation) {
  Memory& memory = *allocation.memory;
  const std::span<const std::byte> original = allocation.original;
  if (original.empty() || !memory.host ||
      std::count(changed_mirrors_.begin(), changed_mirrors_.end(), &allocation) > 0 ||
      !timeline_.has_passed(allocation.last_write) || std::memcmp(memory.host, original.data(), original.size()) == 0) {
    return;
  }
  reach(memory.last_use);
  queue_->map(memory, Direction::ToDevice);
  std::memcpy(memory.host, original.data(), original.size());
  queue_->unmap(memory);
}

void Engine::write_back() {
  for (std::size_t i = changed_mirrors_.size(); i-- > 0;) {
    Allocation& mirror = *changed_mirrors_[i];
    if (!timeline_.has_passed(mirror.last_write)) continue;
    fetch(mirror, mirror.original, 0);
    std::erase(changed_mirrors_, &mirror);
  }
}

}  // namespace lanecast::runtime
