#pragma once

// Random expressions over free variables, and their values.

#include <gtest/gtest.h>

#include <unordered_map>

#include "algebra/random/expressions.h"
#include "ir/evaluate.h"

namespace lanecast::test {

class Sandbox {
 public:
  Sandbox(ir::Pool& pool, std::uint64_t seed);

  Random& random() { return random_; }
  Expressions& expressions() { return expressions_; }
  /// With random facts.
  ir::Expr variable(ir::Type type);
  ir::Expr load(ir::Type type, ir::Expr index, ir::Expr predicate);

  /// The two have one value, and every node in them meets its facts, for several values of the variables.
  testing::AssertionResult agree(ir::Expr before, ir::Expr after, bool signed_zeros = true);

 private:
  ir::Expr leaf(ir::Type type);
  const ir::Lanes& value_of(ir::Expr node);
  ir::Lanes choose(ir::Type type, const ir::Facts& facts);
  void check_facts(ir::Expr node, const ir::Lanes& value, std::span<const ir::Lanes> operands);

  ir::Pool& pool_;
  Random random_;
  Expressions expressions_;
  std::vector<ir::Expr> recent_;
  std::unordered_map<ir::Expr, ir::Lanes> values_;
  bool out_of_range_ = false;
  std::string broken_fact_;
};

}  // namespace lanecast::test
