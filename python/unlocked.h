#pragma once

// Calls into the library with the GIL released.

#include <lanecast/interrupt.h>
#include <nanobind/nanobind.h>

namespace lanecast::python {

/// Releases the GIL while it lives, and lets signals stop the `host` device. In a daemon thread of an interpreter that
/// is exiting, it raises `SystemExit`.
class Unlocked {
 public:
  Unlocked();
  ~Unlocked();
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;

 private:
  PyThreadState* thread_ = nullptr;
  InterruptCheck interrupts_;
};

/// Gives what the library has warned of so far to Python's `warnings`.
void issue_warnings();

template <typename Function>
auto unlocked(const Function& function) {
  auto result = [&] {
    const Unlocked guard;
    return function();
  }();
  issue_warnings();
  return result;
}

/// Starts to collect warnings, and makes the interpreter's exit wait for the calls that other threads are in.
void watch_process();

}  // namespace lanecast::python
