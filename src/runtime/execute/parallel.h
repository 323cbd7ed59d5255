#pragma once

#include <cstddef>
#include <functional>

namespace lanecast::runtime {

/// Calls `action(item, worker)` for each item below `items`, on at most `workers` threads, of which the caller's is
/// worker 0. After an exception no more items start, and that of the lowest item is thrown.
void for_each_in_parallel(std::size_t items, std::size_t workers, const std::function<void(std::size_t, int)>& action);

}  // namespace lanecast::runtime
