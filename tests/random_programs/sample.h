#pragma once

// A random program, kept as trees so that it can be shrunk, with all that is needed to run it.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "algebra/random/random.h"
#include "lanecast/scalar_type.h"

namespace lanecast::random_programs {

using test::Random;

struct Tree {
  std::string pattern = {};  ///< Each '$' stands for the next child.
  std::vector<Tree> children = {};
  std::optional<ScalarType> type = {};  ///< Set where any other expression of the type could stand.

  std::string text() const;
};

struct Size {
  std::string name;
  std::int64_t value = 1;
  bool dynamic = false;
};

/// Places in `Sample::sizes`.
using Axes = std::vector<int>;

struct Array {
  std::string name;
  ScalarType type = ScalarType::F32;
  Axes axes = {};
  std::uint64_t data_seed = 0;  ///< For an input.
  Tree definition = {};         ///< For the others.
  bool is_output = false;
  bool is_declared = true;
  std::string initial = {};  ///< What a scatter starts from.
};

struct Sample {
  std::vector<Size> sizes;
  std::vector<Array> inputs;
  std::vector<Array> statements;
  bool plain = false;
  std::uint64_t knob_seed = 0;  ///< Unless 0, knobs are set at random.

  /// With only the inputs and library functions that it uses.
  std::string source() const;
  std::vector<Array> used_inputs() const;
};

Sample generate_sample(std::uint64_t seed);

/// A smaller sample for which `fails` still holds. It tries candidates for at most `seconds`.
Sample shrink(Sample sample, const std::function<bool(const Sample&)>& fails, double seconds);

/// Dense elements: ordinary values, with or without the type's extremes among them.
std::vector<std::byte> make_data(const Array& input, std::int64_t elements);

}  // namespace lanecast::random_programs
