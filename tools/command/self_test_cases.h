#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace lanecast::command {

enum class Filling : std::uint8_t {
  Ordinary,  ///< Floats from -1 to 1, and integers from 0 to 99.
  Extreme,   ///< Any bits, with many zeros, infinities, NaN and whole numbers.
};

struct SelfTestCase {
  std::string name;
  std::string source;  ///< A kernel whose inputs are tensors of fixed shapes.
  Filling filling = Filling::Ordinary;
};

/// What a driver that we have not met is most likely to get wrong.
std::vector<SelfTestCase> self_test_cases(bool has_f64);

}  // namespace lanecast::command
