#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

#include "support/scalar.h"

namespace lanecast::test {

/// The same choices for a seed under every standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t next() { return engine_(); }
  int below(std::size_t count) { return static_cast<int>(next() % count); }
  int between(int low, int high) { return low + below(high - low + 1); }
  bool chance(int percent) { return below(100) < percent; }
  /// In [0, 1).
  double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }

  template <typename T>
  T pick(const std::vector<T>& choices) {
    return choices[below(choices.size())];
  }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  /// The bits of a small number, of one at an edge, or of any. No float is near the subnormals of `f32`.
  std::uint64_t value(ScalarType type);

 private:
  std::mt19937_64 engine_;
};

/// Any NaN is the same as another, and so are the two zeros unless `signed_zeros`.
bool same_value(ScalarType type, std::uint64_t a, std::uint64_t b, bool signed_zeros = false);

}  // namespace lanecast::test
