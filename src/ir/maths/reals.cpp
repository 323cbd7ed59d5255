#include "ir/maths/reals.h"

#include <cmath>
#include <cstdint>

#include "ir/maths/coefficients.h"

namespace lanecast::ir::maths {

Expr Reals::mad(const Operand& a, const Operand& b, const Operand& c) const {
  return fma(number(a), number(b), number(c));
}

Expr Reals::reciprocal(Expr x) const {
  Expr inverse = 1 / x;
  // Vulkan promises no more than the precision of `f32`, which each step of Newton's method doubles.
  for (int step = 0; step < 2 && divides_roughly(); ++step) inverse = mad(inverse, mad(-x, inverse, 1), inverse);
  return inverse;
}

Expr Reals::polynomial(Expr x, std::span<const double> for_f32, std::span<const double> for_f64) const {
  const std::span<const double> terms = is_double() ? for_f64 : for_f32;
  const auto horner = [&](Expr at, int first, int step) {
    int power = first + (static_cast<int>(terms.size()) - 1 - first) / step * step;
    Expr sum = number(terms[power]);
    while ((power -= step) >= 0) sum = mad(sum, at, terms[power]);
    return sum;
  };
  // A CPU waits for each step, so it takes the odd and the even powers side by side.
  if (target_.cpu && terms.size() > 4) return mad(horner(x * x, 1, 2), x, horner(x * x, 0, 2));
  return horner(x, 0, 1);
}

Expr Reals::odd_series(Expr x, Expr z, std::span<const double> for_f32, std::span<const double> for_f64) const {
  return mad(x * z, polynomial(z, for_f32, for_f64), x);
}

Expr Reals::bits(const Operand& x) const {
  return bitcast(type_.with_scalar(signed_type(bit_width(type_.scalar))), number(x));
}

Unpacked Reals::unpack(Expr x) const {
  const std::int64_t leading_bit = std::int64_t{1} << fraction_bits();
  const Expr field = cast(ScalarType::I32, bits(x) >> fraction_bits()) & (2 * exponent_bias() + 1);
  const Expr fraction = bits(x) & (leading_bit - 1);
  const Expr significand = select(equal(field, 0), fraction, fraction | leading_bit);
  return {significand, max(field, 1) - (exponent_bias() + fraction_bits())};
}

Expr Reals::power_of_two(Expr k) const {
  return from_bits(cast(signed_type(bit_width(type_.scalar)), k + exponent_bias()) << fraction_bits());
}

Expr Reals::flip_sign(Expr x, Expr source) const { return from_bits(bits(x) ^ (bits(source) & bits(-0.0))); }

Expr Reals::upper_half(Expr x) const { return from_bits(bits(x) & -(1 << (is_double() ? 27 : 12))); }

Whole Reals::nearest(Expr x, double scale) const {
  // Beside a number this large the fraction is rounded away, and the whole part is left in the low bits.
  const double large = std::ldexp(1.5, fraction_bits());
  const Expr sum = scale == 1 ? x + large : mad(x, scale, large);
  const Expr integer = cast(ScalarType::I32, bits(sum) - bits(large));
  return {from_integer(integer), integer};
}

Expr Reals::small_expm1(Expr r) const { return mad(r * r, polynomial(r, exp_f32, exp_f64), r); }

Expr Reals::scaled_exp(Expr r, Expr k) const {
  const Expr near_one = small_expm1(r) + 1;
  if (!is_double()) return from_bits(bits(near_one) + (k << fraction_bits()));
  // In two steps, so that subnormals are rounded.
  const Expr half = k >> 1;
  const Expr partial = from_bits(bits(near_one) + (cast(ScalarType::I64, half) << fraction_bits()));
  return partial * power_of_two(k - half);
}

Expr Reals::saturate_exp2(Expr power, Expr x, double scale) const {
  // An f32 subnormal is flushed: on a CPU, arithmetic on one takes a hundred times as long.
  const double least = by_type(-126, -1076) / scale;
  const double too_much = by_type(128, 1025) / scale;
  return pick(x < least, 0, pick(x < too_much, power, x + infinity));
}

}  // namespace lanecast::ir::maths
