#pragma once

#include <limits>
#include <span>

#include "ir/build.h"
#include "support/driver_faults.h"
#include "support/target.h"

namespace lanecast::ir::maths {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Vulkan's quotient is accurate only while the divisor's reciprocal is a normal number, and a GPU's is 0 beyond.
inline bool divides_by_any_f32(const Target& target) { return target.cpu || target.format == CodeFormat::OpenClC; }

inline Expr magnitude(Expr x) { return call(Op::Abs, {x}); }
inline Expr is_nan(Expr x) { return call(Op::IsNan, {x}); }

/// A whole number, in both forms.
struct Whole {
  Expr real;
  Expr integer;  ///< `i32`.
};

/// |x| = significand 2^exponent.
struct Unpacked {
  Expr significand;  ///< A signed integer as wide as the float.
  Expr exponent;     ///< `i32`.
};

/// The steps that the maths functions share, for one float type on one target.
class Reals {
 public:
  Reals(Expr example, const Target& target) : pool_(*example->pool), type_(example->type), target_(target) {}

  bool is_double() const { return type_.scalar == ScalarType::F64; }
  /// The driver's fast functions are good enough.
  bool is_native() const { return !is_double() && target_.accurate_native_maths; }
  bool is_fused() const { return target_.fused_multiply_add; }
  /// The driver's quotient of two `f64` is not the nearest.
  bool divides_roughly() const { return is_double() && target_.faults.has(DriverFault::RoughF64Division); }
  int fraction_bits() const { return is_double() ? 52 : 23; }
  int exponent_bias() const { return is_double() ? 1023 : 127; }
  double by_type(double for_f32, double for_f64) const { return is_double() ? for_f64 : for_f32; }

  Expr number(const Operand& value) const { return value.beside(constant_bits(pool_, type_, 0)); }
  Expr pick(Expr condition, const Operand& a, const Operand& b) const {
    return select(condition, number(a), number(b));
  }
  /// a * b + c, in one rounding or two.
  Expr mad(const Operand& a, const Operand& b, const Operand& c) const;
  /// 1 / x to within a few ulp, if both are normal.
  Expr reciprocal(Expr x) const;
  Expr polynomial(Expr x, std::span<const double> for_f32, std::span<const double> for_f64) const;
  /// x + x z P(z).
  Expr odd_series(Expr x, Expr z, std::span<const double> for_f32, std::span<const double> for_f64) const;

  /// As a signed integer of the same width.
  Expr bits(const Operand& x) const;
  Expr from_bits(Expr pattern) const { return bitcast(type_, pattern); }
  Expr from_integer(Expr value) const { return cast(type_.scalar, value); }
  /// For a finite `x`. Only a normal one has its leading bit at `fraction_bits`.
  Unpacked unpack(Expr x) const;
  /// 2^k, for an `i32` that keeps it normal.
  Expr power_of_two(Expr k) const;
  /// `x`, negated where `source` has its sign bit set.
  Expr flip_sign(Expr x, Expr source) const;
  /// The upper half of the significant bits, so that the product of two such is exact.
  Expr upper_half(Expr x) const;

  /// The nearest to x * scale, which must be below 2^22 in `f32` and 2^31 in `f64`; else rubbish.
  Whole nearest(Expr x, double scale) const;
  /// e^r - 1 for |r| <= ln(2) / 2.
  Expr small_expm1(Expr r) const;
  /// 2^k e^r for such an r, if that is in range.
  Expr scaled_exp(Expr r, Expr k) const;
  /// `power` where 2^(x * scale) is in range, and else 0, infinity or NaN.
  Expr saturate_exp2(Expr power, Expr x, double scale) const;

 private:
  Pool& pool_;
  Type type_;
  const Target& target_;
};

}  // namespace lanecast::ir::maths
