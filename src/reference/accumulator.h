#pragma once

#include "reference/column.h"

namespace lanecast::frontend {

/// One reduction in progress. Floats add and multiply in more precision than their type has.
class Accumulator {
 public:
  /// `type` is the operand's. Radii are worked out only if `bounded`.
  Accumulator(Reduction reduction, ScalarType type, bool bounded);

  /// Takes the next terms, lanes `begin` to `end`.
  void add(const Column& terms, std::size_t begin, std::size_t end);
  /// Takes on the fault and the doubt of a varying extent.
  void add_extent(const Element& extent);

  /// `empty` is the fault of an `argmax` or `argmin` of nothing.
  Element result(Fault empty) const;

 private:
  bool wants_greatest() const { return reduction_ == Reduction::Max || reduction_ == Reduction::ArgMax; }
  bool beats_best(Cell value) const;
  void add_arithmetic(std::span<const Cell> terms);
  void bound_arithmetic(double term, double radius);
  void add_extreme(const Column& terms, std::size_t begin, std::size_t end);
  void bound_extreme(const Element& term, bool wins);
  double arithmetic_radius(double value) const;
  double extreme_radius() const;

  Reduction reduction_;
  ScalarType type_;
  bool bounded_;
  bool unbounded_ = false;
  Fault fault_ = 0;
  std::int64_t count_ = 0;
  long double real_ = 0;
  Element best_;  ///< An integer's running total, or the extreme so far.
  std::int64_t best_place_ = 0;

  // For sums and products.
  bool exact_ = true;     ///< Every term is a whole number with no radius.
  double magnitude_ = 0;  ///< The sum or product of the terms' sizes.
  double inherited_ = 0;  ///< What their radii add to that.
  double small_factors_ = 1;
  double large_factors_ = 1;

  // For extremes, with a minimum's terms negated: how high the terms that lost could reach.
  double rival_reach_ = -kUnbounded;
  double inexact_rival_reach_ = -kUnbounded;
};

}  // namespace lanecast::frontend
