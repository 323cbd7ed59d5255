#pragma once

// Programs that no schedule has foreseen. Their sizes are named, so that each can be planned large and run small.

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "schedule/programs.h"

namespace lanecast::floor_tests {

using schedule_tests::Sizes;

/// Gives one of the ways to write something.
class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}

  std::size_t below(std::size_t count) { return random_() % count; }
  bool toss() { return below(2) == 0; }
  std::string one_of(const std::vector<std::string>& ways) { return ways[below(ways.size())]; }
  /// a × b or b × a.
  std::string times(const std::string& a, const std::string& b) { return toss() ? a + " * " + b : b + " * " + a; }

 private:
  std::mt19937 random_;
};

/// Programs of the same maths.
struct Family {
  std::string name;
  std::function<std::string(Dice&)> spell;
  Sizes large;
  Sizes small;
};

const std::vector<Family>& families();

/// Products, maps, reductions and scans over the sizes N, M, D and E, of which the first two are long.
std::string random_chain(Dice& dice);

}  // namespace lanecast::floor_tests
