#pragma once

#include <vector>

#include "program/program.h"

namespace lanecast::schedule {

/// For each node, whether it is a float sum or difference that takes a product unrounded. That is so only where
/// nothing else can see the rounded product: the program has no other like it, and the other operand is no product.
std::vector<bool> find_multiply_adds(const frontend::Program& program);

}  // namespace lanecast::schedule
