#pragma once

// What a float's types and formula say of its values. Floats are regrouped only where this shows it to be harmless.

#include <functional>

#include "schedule/terms/term.h"

namespace lanecast::schedule {

struct Magnitudes {
  double quantum = 0;  ///< A power of two that divides every finite value.
  double most = 0;     ///< Of the finite values.
  int digits = 0;      ///< Significant bits.
  bool may_be_infinite = false;

  static Magnitudes of_type(ScalarType type);
  /// Of the product, before it is rounded.
  Magnitudes operator*(const Magnitudes& other) const {
    return {quantum * other.quantum, most * other.most, digits + other.digits,
            may_be_infinite || other.may_be_infinite};
  }
  bool is_exact_in(ScalarType type) const;
  /// A sum of `count` such values in `f32` can neither overflow nor meet a subnormal.
  bool can_sum(double count) const;
};

Magnitudes magnitudes_of(Term term, const std::function<Magnitudes(Term)>& of_operand);

}  // namespace lanecast::schedule
