#include "unlocked.h"

#include <lanecast/device.h>
#include <pthread.h>

#include <chrono>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace nb = nanobind;

namespace lanecast::python {
namespace {

struct Process {
  // The GIL guards these two.
  int calls = 0;
  std::optional<std::thread::id> exiting_thread;

  // The library logs from any thread, and with its own locks held, so it must not wait for the GIL.
  std::mutex mutex;
  std::vector<std::string> warnings;
};

/// Never destroyed, because drivers' threads may log during the exit.
Process& process() {
  static auto* const state = new Process;
  return *state;
}

/// Python would end a daemon thread by unwinding our frames, and drivers would shut down under it.
void finish_calls() {
  process().exiting_thread = std::this_thread::get_id();
  while (process().calls > 0) {
    const nb::gil_scoped_release release;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void leave_if_exiting() {
  if (process().exiting_thread && process().exiting_thread != std::this_thread::get_id()) {
    PyErr_SetNone(PyExc_SystemExit);
    throw nb::python_error();
  }
}

void run_signal_handlers() {
  const nb::gil_scoped_acquire lock;
  leave_if_exiting();
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace

Unlocked::Unlocked() : interrupts_(run_signal_handlers) {
  leave_if_exiting();
  ++process().calls;
  thread_ = PyEval_SaveThread();
}

Unlocked::~Unlocked() {
  PyEval_RestoreThread(thread_);
  --process().calls;
}

void issue_warnings() {
  std::vector<std::string> warnings;
  {
    const std::lock_guard lock(process().mutex);
    warnings.swap(process().warnings);
  }
  for (const std::string& warning : warnings) {
    if (PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "%s", warning.c_str()) != 0) throw nb::python_error();
  }
}

void watch_process() {
  set_log_callback([](LogLevel level, std::string_view message) {
    if (level != LogLevel::Warning) return;
    const std::lock_guard lock(process().mutex);
    process().warnings.emplace_back(message);
  });
  pthread_atfork(nullptr, nullptr, [] { process().calls = 0; });  // A child has none of the other threads.
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(finish_calls));
}

}  // namespace lanecast::python
