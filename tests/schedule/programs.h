#pragma once

// Schedules `.lc` text, and runs it on a device against the reference interpreter.

#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <string>

#include "harness/harness.h"
#include "schedule/schedule.h"

namespace lanecast::schedule_tests {

using Sizes = std::map<std::string, std::int64_t>;

/// By default, the last kernel of `text`. Sizes that are not given are dynamic, and type variables are `type`.
frontend::Program program_of(const std::string& text, const Sizes& sizes, const std::string& name = {},
                             ScalarType type = ScalarType::F32);

schedule::Scheduled schedule_on_deep_stack(const frontend::Program& program, const Target& target,
                                           const schedule::Options& options = {});

/// Of the first variant, whose sizes must be static.
std::int64_t scratch_elements(const ir::Module& module);

/// Integers are from 0 to 9. `sizes` gives the dynamic ones.
harness::Inputs random_inputs(const frontend::Program& program, const Sizes& sizes);
testing::AssertionResult agrees_with_reference(const frontend::Program& program, const harness::Inputs& inputs,
                                               const std::vector<harness::Bytes>& outputs);

/// Runs on random inputs.
testing::AssertionResult matches_reference(const frontend::Program& program, const Executable& executable,
                                           const std::shared_ptr<runtime::Device>& device, const Sizes& sizes);

/// With few compute units, small programs get the schedules that large ones would on a GPU.
Target as_gpu(Target target, int compute_units = 1);
/// Runs the schedule for each device's target, as `adapt` makes a GPU's of it. A CPU's OpenCL has no teams, and is left
/// out.
void expect_right_as_on_gpus(const frontend::Program& program, const std::function<Target(Target)>& adapt);

}  // namespace lanecast::schedule_tests
