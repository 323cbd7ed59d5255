#pragma once

// Numbers that have no type yet, and their exact arithmetic.

#include <cstdint>
#include <optional>
#include <string>

#include "program/program.h"
#include "support/scalar.h"

namespace lanecast::frontend {

__extension__ using Magnitude = unsigned __int128;

/// An `f64`, or an integer whose magnitude has up to 128 bits.
class Literal {
 public:
  Literal() = default;
  static Literal integer(Magnitude magnitude, bool negative = false);
  static Literal real(double value);
  static Literal from_bits(ScalarType type, std::uint64_t bits);

  bool is_real() const { return is_real_; }
  bool is_zero() const { return is_real_ ? real_ == 0 : magnitude_ == 0; }
  bool is_negative() const { return negative_; }
  Magnitude magnitude() const { return magnitude_; }
  double to_real() const;
  /// An integer's value, held to just outside the range of the 64-bit types.
  WideInt saturated() const;
  /// The language's cast.
  std::uint64_t cast_to(ScalarType type) const;
  std::string to_string() const;

 private:
  Magnitude magnitude_ = 0;
  double real_ = 0;
  bool negative_ = false;
  bool is_real_ = false;
};

/// A unary or binary operation on integers, where a condition gives 0 or 1. Nothing, past 128 bits.
std::optional<Literal> fold_integers(Op op, const Literal& a, const Literal& b);

}  // namespace lanecast::frontend
