#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "support/size_expr.h"

namespace lanecast::frontend {

/// What a program asks of its dynamic sizes, as far as that is linear in them and their products.
class SizeFacts {
 public:
  void note_never_negative(const SizeExpr& symbol) { never_negative_.insert(symbol.to_string()); }
  /// False if no sizes can meet this and the earlier conditions. True promises nothing.
  bool assume(const SizeExpr& condition);

  /// Each product of unknowns, in order, with its coefficient. The empty product is the constant.
  using Monomial = std::vector<std::string>;
  using Polynomial = std::map<Monomial, std::int64_t>;

 private:
  bool assume_zero(const Polynomial& value);
  bool is_feasible() const;

  std::set<std::string> never_negative_;
  std::vector<std::pair<Monomial, Polynomial>> solved_;
  std::vector<Polynomial> at_least_zero_;
};

}  // namespace lanecast::frontend
