#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "ir/stmt.h"
#include "support/plan.h"

namespace lanecast::ir {

struct Kernel {
  std::string name;
  std::array<int, 3> workgroup = {1, 1, 1};
  std::vector<const Buffer*> buffers = {};      ///< Global ones, as `Launch::buffers` lists them.
  std::vector<const Variable*> constants = {};  ///< Scalars, as `Launch::constants` lists them.
  std::vector<const Buffer*> locals = {};       ///< Shared, private and constant ones.
  std::vector<Matrix> matrices = {};
  Block body = {};
  Location location = {};
  /// What it computes, for people who read the generated code. Any text, in lines.
  std::string description = {};
};

/// A maths function for one type, which kernels in the legal form call. Its body ends by storing the result.
struct Routine {
  Op op = Op::Exp;
  Type type;
  std::vector<const Variable*> parameters;
  Kernel kernel;
};

/// Kernels, and the plan that launches them.
struct Module {
  std::shared_ptr<Pool> pool = std::make_shared<Pool>();
  std::shared_ptr<const Source> source;  ///< What statements' locations refer to; may be null.
  Plan plan;
  std::vector<Kernel> kernels;
  std::vector<std::vector<Location>> launch_locations = {};  ///< By variant, for those that came from text.
  std::vector<Routine> routines = {};
  bool wants_source_lines = false;  ///< In SPIR-V, for debuggers and profilers.
};

}  // namespace lanecast::ir
