#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ir/module.h"
#include "program/program.h"
#include "support/target.h"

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
  Choices choices;
};

struct Scheduled {
  ir::Module module;
  std::vector<Knob> knobs;
};

/// Fuses, tiles and lowers a program to kernel IR that suits the target, but is not yet legal for it.
/// Recurses as deep as the program's expressions: see `run_on_deep_stack`.
Scheduled schedule(const frontend::Program& program, const Target& target, const Options& options = {});

}  // namespace lanecast::schedule
