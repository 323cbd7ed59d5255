#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace lanecast::schedule {

/// Values for knobs, by name. A name or value that a schedule does not offer is ignored.
using Choices = std::map<std::string, std::int64_t>;

/// A parameter that a schedule chose by its cost model, and that a tuner may set to any of `values`.
struct Knob {
  std::string name;
  std::int64_t chosen = 0;
  std::vector<std::int64_t> values;
};

struct Options {
  /// Use only the plain schedule, which is right for every program.
  bool plain = false;
  Choices choices = {};
};

}  // namespace lanecast::schedule
