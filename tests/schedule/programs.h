#pragma once

// Schedules `.lc` text, and runs it on a device against the reference interpreter.

#include <gtest/gtest.h>

#include <map>
#include <string>

#include "harness/harness.h"
#include "schedule/schedule.h"

namespace lanecast::schedule_tests {

using Sizes = std::map<std::string, std::int64_t>;

/// The last kernel of `text`. Sizes that are not given are dynamic.
frontend::Program program_of(const std::string& text, const Sizes& sizes);

schedule::Scheduled schedule_on_deep_stack(const frontend::Program& program, const Target& target,
                                           const schedule::Options& options = {});

/// Runs on random inputs, whose integers are from 0 to 9. `sizes` gives the dynamic ones.
testing::AssertionResult matches_reference(const frontend::Program& program, const Executable& executable,
                                           const std::shared_ptr<runtime::Device>& device, const Sizes& sizes);

}  // namespace lanecast::schedule_tests
