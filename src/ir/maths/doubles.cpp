#include "ir/maths/doubles.h"

#include <cstdint>

#include "ir/maths/reals.h"

namespace lanecast::ir::maths {
namespace {

constexpr std::int64_t kDoubleFraction = (std::int64_t{1} << 52) - 1;

/// x = significand 2^exponent, with the significand from 1 to below 2.
struct Normalised {
  Expr significand;
  Expr exponent;
};

/// For a positive, finite x.
Normalised normalised(const Reals& reals, Expr x) {
  const Expr subnormal = x < 0x1p-1022;
  const Expr bits = reals.bits(reals.pick(subnormal, x * 0x1p54, x));
  const Expr exponent = cast(ScalarType::I32, bits >> 52) - 1023;
  return {reals.from_bits((bits & kDoubleFraction) | reals.bits(1.0)), select(subnormal, exponent - 54, exponent)};
}

/// An `f32` from 1/4 to 2, as an `f64`.
Expr widen_estimate(Expr estimate) {
  const Expr scaled = estimate * 0x1p26;
  const Expr whole = fold(*scaled->pool, {Op::NativeFloatToInt, scaled->type.with_scalar(ScalarType::I32), {scaled}});
  return cast(ScalarType::F64, whole) * 0x1p-26;
}

Expr is_ordinary(Expr x) {
  const Expr is_positive = x > 0;
  return both(is_positive, x < infinity);
}

/// Of two significands, by Markstein's method.
Expr divide_significands(const Reals& reals, Expr a, Expr b) {
  Expr inverse = widen_estimate(1 / cast(ScalarType::F32, b));
  for (int step = 0; step < 3; ++step) inverse = fma(inverse, fma(-b, inverse, reals.number(1)), inverse);
  // The one reciprocal that those steps round the wrong way.
  inverse = reals.pick(equal(b, 2 - 0x1p-52), 0.5 + 0x1p-53, inverse);
  Expr quotient = a * inverse;
  for (int step = 0; step < 2; ++step) quotient = fma(fma(-b, quotient, a), inverse, quotient);
  return quotient;
}

}  // namespace

Expr widen_by_bits(Expr single, const Target& target) {
  const Expr bits = Reals(single, target).bits(single);
  const Expr exponent = (bits >> 23) & 0xff;
  const Expr fraction = bits & 0x7fffff;
  const Expr significand = cast(ScalarType::F64, select(equal(exponent, 0), fraction, fraction | 0x800000));
  const Reals reals(significand, target);
  const Expr finite = significand * reals.power_of_two(max(exponent, 1) - 150);
  const Expr special = reals.pick(equal(fraction, 0), infinity, not_a_number);
  const Expr size = reals.pick(equal(exponent, 0xff), special, finite);
  return select(bits < 0, -size, size);
}

Expr divide_by_newton(Expr x, Expr y, const Target& target) {
  const Reals reals(x, target);
  const Expr a = magnitude(x);
  const Expr b = magnitude(y);
  const Normalised dividend = normalised(reals, a);
  const Normalised divisor = normalised(reals, b);
  const Expr exponent = min(max(dividend.exponent - divisor.exponent, -1100), 1100);
  const Expr half = exponent >> 1;
  const Expr significand = divide_significands(reals, dividend.significand, divisor.significand);
  const Expr partial = significand * reals.power_of_two(half);
  const Expr quotient = partial * reals.power_of_two(exponent - half);

  // With a 0, an infinity or a NaN, only the kind of the reciprocal matters.
  const Expr for_nonzero = reals.pick(equal(b, infinity), 0, b);
  const Expr special = a * reals.pick(equal(b, 0), infinity, for_nonzero);
  const Expr has_ordinary_dividend = is_ordinary(a);
  const Expr size = reals.pick(both(has_ordinary_dividend, is_ordinary(b)), quotient, special);
  return reals.flip_sign(reals.flip_sign(size, x), y);
}

Expr sqrt_by_newton(Expr x, const Target& target) {
  const Reals reals(x, target);
  const Normalised parts = normalised(reals, magnitude(x));
  const Expr square = parts.significand * reals.power_of_two(parts.exponent & 1);
  const Expr inverse = widen_estimate(1 / call(Op::Sqrt, {cast(ScalarType::F32, square)}));
  Expr root = square * inverse;
  Expr half_inverse = inverse * 0.5;
  for (int step = 0; step < 2; ++step) {
    const Expr error = fma(-root, half_inverse, reals.number(0.5));
    root = fma(root, error, root);
    half_inverse = fma(half_inverse, error, half_inverse);
  }
  for (int step = 0; step < 2; ++step) root = fma(fma(-root, root, square), half_inverse, root);
  const Expr scaled = root * reals.power_of_two(parts.exponent >> 1);
  const Expr special = reals.pick(x < 0, not_a_number, x);
  return reals.pick(is_ordinary(x), scaled, special);
}

}  // namespace lanecast::ir::maths
