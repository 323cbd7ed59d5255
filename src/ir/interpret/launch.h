#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "ir/module.h"
#include "support/fault_record.h"

namespace lanecast::ir::interpreter {

struct LaunchValues {
  std::array<std::int64_t, 3> groups = {};
  std::vector<std::span<std::byte>> buffers = {};
  std::vector<std::uint64_t> constants = {};
};

/// Runs the workgroups one after another, each with its threads in lockstep. Each `Check` that fails goes into
/// `faults`.
void run_launch(const Module& module, const Kernel& kernel, const LaunchValues& values, FaultRecord& faults);

}  // namespace lanecast::ir::interpreter
