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
};

/// Kernels, and the plan that launches them.
struct Module {
  std::shared_ptr<Pool> pool = std::make_shared<Pool>();
  std::shared_ptr<const Source> source;  ///< What statements' locations refer to; may be null.
  Plan plan;
  std::vector<Kernel> kernels;
  std::vector<std::vector<Location>> launch_locations = {};  ///< By variant, for those that came from text.
};

}  // namespace lanecast::ir
