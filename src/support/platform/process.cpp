#include "support/platform/process.h"

#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <utility>
#include <vector>

#include "support/fail.h"

namespace lanecast {
namespace {

struct ProcessState {
  std::atomic<bool> exiting = false;
  std::atomic<bool> forked = false;
  std::atomic<void (*)()> drain = nullptr;
};

ProcessState& process_state() {
  static ProcessState state;
  return state;
}

void on_process_exit() {
  ProcessState& state = process_state();
  if (!state.exiting.exchange(true) && !state.forked) state.drain.load()();
}

}  // namespace

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

void run_before_drivers_exit(void (*drain)()) {
  process_state().drain = drain;
  std::atexit(on_process_exit);
}

void check_not_forked() {
  [[maybe_unused]] static const int watching = pthread_atfork(nullptr, nullptr, [] { process_state().forked = true; });
  if (!process_state().forked) return;
  fail(ErrorKind::Device,
       "this process was forked after its parent had started OpenCL or Vulkan, whose drivers do not survive a fork; "
       "start workers afresh (in Python, with the 'spawn' method)");
}

bool drivers_are_gone() { return process_state().exiting || process_state().forked; }

void abandon(std::shared_ptr<const void> object) {
  static std::mutex mutex;
  static auto* const objects = new std::vector<std::shared_ptr<const void>>;
  const std::lock_guard lock(mutex);
  objects->push_back(std::move(object));
}

}  // namespace lanecast
