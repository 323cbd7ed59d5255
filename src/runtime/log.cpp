#include "runtime/log.h"

#include <functional>
#include <memory>
#include <mutex>
#include <utility>

namespace lanecast {
namespace {

using LogCallback = std::function<void(LogLevel, std::string_view)>;

struct Sink {
  std::mutex mutex;
  std::shared_ptr<const LogCallback> callback;
};

/// Never destroyed, since destructors of the program's globals may log.
Sink& sink() {
  static Sink* const instance = new Sink;
  return *instance;
}

}  // namespace

void set_log_callback(LogCallback callback) {
  auto other = callback ? std::make_shared<const LogCallback>(std::move(callback)) : nullptr;
  const std::lock_guard lock(sink().mutex);
  sink().callback.swap(other);
}

void runtime::log(LogLevel level, std::string_view message) {
  std::unique_lock lock(sink().mutex);
  const std::shared_ptr<const LogCallback> callback = sink().callback;
  lock.unlock();
  if (callback) (*callback)(level, message);
}

}  // namespace lanecast
