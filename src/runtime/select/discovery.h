#pragma once

// Finding the machine's devices, and choosing one.

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/select/record.h"

namespace lanecast::runtime {

struct Survey {
  std::vector<DeviceRecord> devices;  ///< Ranked, with `host` and with those that are left out.
  std::vector<std::string> notes;     ///< What gave no devices, and why: a missing loader, a failing platform.
};

/// Asks both APIs. A missing or failing driver is a note, never an error.
Survey survey_devices();

/// A caller's own ranking. The highest score wins, ties keep the usual order, and no score refuses the device.
/// It is offered the devices that the selector matches or, with no selector, all but accelerators.
using Scorer = std::function<std::optional<double>(const DeviceRecord&)>;

struct Choice {
  DeviceRecord device;
  std::string reason;  ///< Why it won, as a clause.
};

/// An empty `selector` stands for `LANECAST_DEVICE`, and if that is empty too, the ranking decides; falling to `host`
/// that way logs a warning. Throws `ErrorKind::Usage` for a malformed selector, and `ErrorKind::Device`, with the
/// list of devices, if nothing matches.
Choice choose_device(const Survey& survey, std::string_view selector, const Scorer& scorer = {});

/// The same, starting only the APIs that can change the answer.
Choice choose_device(std::string_view selector, const Scorer& scorer = {});

}  // namespace lanecast::runtime
