#pragma once

#include <map>
#include <string>
#include <vector>

#include "frontend/frontend.h"
#include "reference/reference.h"

namespace lanecast::frontend::testing {

using Sizes = std::map<std::string, std::int64_t>;
using Numbers = std::vector<double>;

/// The last kernel of "test.lc", with the sizes that are not given left dynamic.
Program compile(const std::string& text, const Sizes& sizes = {});

/// The message with which `text` is refused by `check`, or else by `compile`; "accepted" if it is not.
std::string refusal(const std::string& text, const Sizes& sizes = {});

/// A program with its data. Each input repeats its numbers to its length; a scalar with none takes its default.
class Call {
 public:
  explicit Call(Program program, const std::vector<Numbers>& inputs = {}, std::vector<std::int64_t> dynamic_sizes = {});

  Call& run();
  /// An output's elements, with spaces between.
  std::string text(int output = 0) const;
  double number(std::size_t offset, int output = 0) const;
  /// Sets the first output as a device might have, repeating the numbers.
  Call& pretend(const Numbers& output);
  Comparison compare(std::int64_t effort = 100'000'000, std::int64_t limit = kWorkLimit) const;

 private:
  std::vector<char> make_buffer(const Parameter& parameter, const Numbers& numbers) const;

  Program program_;
  Arguments arguments_;
  std::vector<std::vector<char>> inputs_;
  std::vector<std::vector<char>> outputs_;
};

std::string repeated(const std::string& text, int times);

}  // namespace lanecast::frontend::testing
