#include "runtime/process.h"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <utility>
#include <vector>

namespace lanecast::runtime {
namespace {

struct ExitState {
  std::atomic<bool> exiting = false;
  std::atomic<pid_t> owner = 0;
  std::atomic<void (*)()> drain = nullptr;
};

ExitState& exit_state() {
  static ExitState state;
  return state;
}

void on_process_exit() {
  ExitState& state = exit_state();
  if (!state.exiting.exchange(true) && state.owner == getpid()) state.drain.load()();
}

}  // namespace

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

void run_before_drivers_exit(void (*drain)()) {
  exit_state().drain = drain;
  exit_state().owner = getpid();
  std::atexit(on_process_exit);
}

bool drivers_are_gone() { return exit_state().exiting; }

void abandon(std::shared_ptr<const void> object) {
  static std::mutex mutex;
  static auto* const objects = new std::vector<std::shared_ptr<const void>>;
  const std::lock_guard lock(mutex);
  objects->push_back(std::move(object));
}

}  // namespace lanecast::runtime
