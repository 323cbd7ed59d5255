#include "runtime/execute/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <future>
#include <vector>

namespace lanecast::runtime {

void for_each_in_parallel(std::size_t items, std::size_t workers, const std::function<void(std::size_t, int)>& action) {
  std::vector<std::exception_ptr> errors(items);
  std::atomic<std::size_t> next = 0;
  const auto work = [&](int worker) {
    for (std::size_t item = next++; item < items; item = next++) {
      try {
        action(item, worker);
      } catch (...) {
        errors[item] = std::current_exception();
        next = items;
      }
    }
  };

  std::vector<std::future<void>> helpers;
  for (std::size_t i = 1; i < std::min(items, workers); ++i) helpers.push_back(std::async(work, static_cast<int>(i)));
  work(0);
  for (std::future<void>& helper : helpers) helper.get();
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace lanecast::runtime
