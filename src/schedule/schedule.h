#pragma once

#include <vector>

#include "ir/module.h"
#include "program/program.h"
#include "schedule/choose/knobs.h"
#include "support/target.h"

namespace lanecast::schedule {

struct Scheduled {
  ir::Module module;
  std::vector<Knob> knobs;
};

/// Fuses, tiles and lowers a program to kernel IR that suits the target, but is not yet legal for it.
/// Recurses as deep as the program's expressions: see `run_on_deep_stack`.
Scheduled schedule(const frontend::Program& program, const Target& target, const Options& options = {});

}  // namespace lanecast::schedule
