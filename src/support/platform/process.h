#pragma once

// The process around the runtime: its environment, and its end.
//
// Drivers tear themselves down in exit handlers, and calling one afterwards can crash. So once the process is exiting,
// whatever holds a driver's object leaves it to the system.

#include <memory>
#include <string>

namespace lanecast {

/// Empty if it is not set.
std::string environment_variable(const char* name);

/// Exit handlers run newest first. This adds one, ahead of all that drivers have added so far, that calls `drain`.
void run_before_drivers_exit(void (*drain)());

/// Comes before any use of a driver. Throws `ErrorKind::Device` in a child that was forked after the first such use,
/// which has none of the drivers' threads and would wait for them for ever.
void check_not_forked();

/// True in such a child, and once the process is exiting.
bool drivers_are_gone();

/// Keeps an object for good: never destroyed, and never a leak to a leak checker.
void abandon(std::shared_ptr<const void> object);

}  // namespace lanecast
