#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/backend.h"

namespace lanecast::runtime {

/// Memory that no buffer owns at present. Because a device's commands run in order, it may be handed out again while
/// earlier launches still use it. Any thread may call.
class Pool {
 public:
  /// The capacity that serves `bytes`: at most an eighth more, so that near sizes share.
  static std::int64_t capacity_for(std::int64_t bytes);

  /// Null if there is none.
  std::unique_ptr<Memory> take(std::int64_t capacity);
  /// Gives the bytes that are now idle.
  std::int64_t give(std::unique_ptr<Memory> memory);
  /// Removes the memory that has been idle longest, until at most `bytes` are left.
  std::vector<std::unique_ptr<Memory>> shrink_to(std::int64_t bytes);

 private:
  struct Idle {
    std::unique_ptr<Memory> memory;
    std::uint64_t since = 0;
  };

  std::mutex mutex_;
  std::map<std::int64_t, std::vector<Idle>> by_capacity_;  ///< Each list is oldest first.
  std::int64_t idle_bytes_ = 0;
  std::uint64_t clock_ = 0;
};

}  // namespace lanecast::runtime
