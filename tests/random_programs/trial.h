#pragma once

#include <string>

#include "lanecast/device.h"
#include "sample.h"

namespace lanecast::random_programs {

struct Verdict {
  enum class Kind : std::uint8_t { Agrees, Refused, Invalid, Differs, Throws };
  Kind kind = Kind::Agrees;
  std::string message = {};
  std::string options = {};  ///< As the command takes them.
  std::int64_t compared = 0;
  std::int64_t undecided = 0;
};

/// Runs a sample on a device, and compares its outputs with the reference interpreter's.
Verdict try_on_device(const Sample& sample, const Device& device);

/// The same with no device: it compiles for a named target, and the IR interpreter runs the legal form.
Verdict try_for_target(const Sample& sample, const std::string& target);

}  // namespace lanecast::random_programs
