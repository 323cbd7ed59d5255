#include "runtime/execute/pool.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "support/scalar.h"

namespace lanecast::runtime {

std::int64_t Pool::capacity_for(std::int64_t bytes) {
  constexpr std::int64_t kSmallest = 256;
  if (bytes <= kSmallest) return kSmallest;
  const auto step = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes)) / 8);
  return round_up(bytes, std::max(step, kSmallest));
}

std::unique_ptr<Memory> Pool::take(std::int64_t capacity) {
  const std::lock_guard lock(mutex_);
  const auto found = by_capacity_.find(capacity);
  if (found == by_capacity_.end() || found->second.empty()) return nullptr;
  std::unique_ptr<Memory> memory = std::move(found->second.back().memory);
  found->second.pop_back();
  idle_bytes_ -= capacity;
  return memory;
}

std::int64_t Pool::give(std::unique_ptr<Memory> memory) {
  const std::int64_t capacity = memory->capacity;
  const std::lock_guard lock(mutex_);
  by_capacity_[capacity].push_back({std::move(memory), ++clock_});
  return idle_bytes_ += capacity;
}

std::vector<std::unique_ptr<Memory>> Pool::shrink_to(std::int64_t bytes) {
  const std::lock_guard lock(mutex_);
  std::vector<Idle*> oldest_first;
  for (auto& [capacity, list] : by_capacity_) {
    for (Idle& idle : list) oldest_first.push_back(&idle);
  }
  std::sort(oldest_first.begin(), oldest_first.end(), [](const Idle* a, const Idle* b) { return a->since < b->since; });

  std::vector<std::unique_ptr<Memory>> removed;
  for (Idle* idle : oldest_first) {
    if (idle_bytes_ <= bytes) break;
    idle_bytes_ -= idle->memory->capacity;
    removed.push_back(std::move(idle->memory));
  }
  for (auto& [capacity, list] : by_capacity_) std::erase_if(list, [](const Idle& idle) { return !idle.memory; });
  return removed;
}

}  // namespace lanecast::runtime
