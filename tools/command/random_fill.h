#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lanecast/scalar_type.h"

namespace lanecast::command {

/// From `low` to below `high`, as typed.
struct RandomRange {
  std::string low;
  std::string high;
};

/// Random elements. Each depends only on the seed, the tensor's name and its own place, so any part can be made alone.
class RandomFill {
 public:
  /// Uniform over a range. Without one: normal floats, integers from 0 to 99, and `bool`s of either value.
  RandomFill(ScalarType type, const std::optional<RandomRange>& range, std::uint64_t seed, const std::string& name);

  /// Makes the elements from `first` on, using every core.
  void fill(std::span<std::byte> to, std::uint64_t first) const;

 private:
  void set_integer_range(const RandomRange& range, const std::string& name);
  void set_float_range(const RandomRange& range, const std::string& name);
  void tabulate_halves(const std::string& name);
  void fill_part(std::span<std::byte> to, std::uint64_t first) const;
  double float_at(double share) const;

  ScalarType type_;
  std::uint64_t key_;
  std::uint64_t lowest_integer_ = 0;
  std::uint64_t integer_span_ = 0;  ///< The highest less the lowest.
  double low_ = 0;
  double high_ = 0;
  std::vector<double> quantiles_;      ///< Of the normal distribution, unless there is a range.
  std::vector<std::uint16_t> halves_;  ///< For 16-bit floats: equally likely values.
};

}  // namespace lanecast::command
