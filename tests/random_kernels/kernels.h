#pragma once

#include <functional>

#include "harness/harness.h"

namespace lanecast::test {

struct Case {
  ir::Module module;
  harness::Inputs inputs;
};

/// A well-typed kernel, unfolded, whose result is the same on every device. A `minimal` one has no `f64`.
Case random_case(std::uint64_t seed, bool minimal);

/// A smaller module for which `fails` still holds, found in about that many seconds. It is offered only verified ones.
ir::Module shrink(ir::Module module, const std::function<bool(const ir::Module&)>& fails, int seconds);

}  // namespace lanecast::test
