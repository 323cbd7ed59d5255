#pragma once

// Small kernels, with what it takes to compile and run them.

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "harness/harness.h"

namespace lanecast::samples {

struct Sample {
  std::filesystem::path file;  ///< `.lcir` or `.lc`.
  std::map<std::string, std::int64_t> sizes = {};
  std::vector<std::string> targets = {};
  /// For `.lc`: which kernel, and whether its sizes stay open until it runs.
  std::string kernel = {};
  bool dynamic = false;

  ir::Module module(const Target& target) const;

  /// Those of `targets` whose code any device can run.
  std::vector<Target> runnable_targets() const;

  /// Compiles for `target`, validates, and compares a run on each device of that API with the interpreter.
  testing::AssertionResult runs_right(const Target& target) const;
};

/// The golden cases, in order of name. Each file's first line is `# golden: TARGET… SIZE=VALUE…`.
std::vector<Sample> golden_cases();

std::string read_text(const std::filesystem::path& file);

}  // namespace lanecast::samples
