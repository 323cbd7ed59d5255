#pragma once

#include <memory>
#include <vector>

#include "reference/sum_error.h"

namespace lanecast::frontend {

/// One factor of a stretch of products.
struct Row {
  Row(const Column& from, std::size_t first, std::size_t count, Tracking tracking);

  std::size_t bytes() const;

  struct Inexact {
    std::size_t place;
    TermDrift error;
    bool is_followed;
  };

  std::vector<double> values;
  std::vector<double> radii;  ///< Their likely shares. Empty if all are 0.
  std::vector<Inexact> inexact;
  Fault fault;
  bool whole = false;  ///< Known only with radii.
};

using SharedRow = std::shared_ptr<const Row>;

/// One reduction in progress. Floats add and multiply in more precision than their type has.
class Accumulator {
 public:
  /// `type` is the operand's.
  Accumulator(Reduction reduction, ScalarType type, Tracking tracking);

  /// Takes the next terms, lanes `begin` to `end`.
  void add(const Column& terms, std::size_t begin, std::size_t end);
  /// For a float sum: takes the next terms as their factors.
  void add_products(const Row& left, const Row& right);
  /// Takes on the fault and the doubt of a varying extent.
  void add_extent(const Element& extent);

  Element result(NodeId node) const;

 private:
  bool bounded() const { return tracking_ != Tracking::Values; }
  bool wants_greatest() const { return reduction_ == Reduction::Max || reduction_ == Reduction::ArgMax; }
  bool beats_best(Cell value) const;
  void add_arithmetic(std::span<const Cell> terms);
  void bound_terms(const Column& terms, std::size_t begin, std::size_t end);
  void bound_factor(double factor, double radius);
  void add_extreme(const Column& terms, std::size_t begin, std::size_t end);
  void bound_extreme(const Element& term, bool wins);
  double product_radius(double value) const;
  double extreme_radius() const;

  Reduction reduction_;
  ScalarType type_;
  Tracking tracking_;
  bool unbounded_ = false;
  Fault fault_;
  std::int64_t count_ = 0;
  long double real_ = 0;
  Element best_;  ///< An integer's running total, or the extreme so far.
  std::int64_t best_place_ = 0;

  SumSize size_;  ///< For a product, `magnitude` is that of the product, and `inherited` what radii add to it.
  SumDrift drift_;
  double small_factors_ = 1;
  double large_factors_ = 1;

  // For extremes, with a minimum's terms negated: how high the terms that lost could reach.
  double rival_reach_ = -kUnbounded;
  double inexact_rival_reach_ = -kUnbounded;
};

}  // namespace lanecast::frontend
