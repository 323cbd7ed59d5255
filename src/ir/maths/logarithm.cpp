// Roots, logarithms and powers.

#include <cmath>
#include <numbers>

#include "ir/maths/coefficients.h"
#include "ir/maths/maths.h"
#include "ir/maths/reals.h"

namespace lanecast::ir::maths {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;
using std::numbers::sqrt2;

/// x = 2^exponent (1 + fraction), with 1 + fraction between sqrt(1/2) and sqrt(2).
struct Split {
  Expr exponent;
  Expr fraction;
};

/// For a positive, finite x.
Split split(const Reals& reals, Expr x) {
  const Expr subnormal = x < std::ldexp(1, 1 - reals.exponent_bias());
  const Expr bits = reals.bits(reals.pick(subnormal, x * 0x1p60, x));
  const Expr exponent = (bits - reals.bits(sqrt2 / 2)) >> reals.fraction_bits();
  return {reals.from_integer(exponent) - reals.pick(subnormal, 60, 0),
          reals.from_bits(bits - (exponent << reals.fraction_bits())) - 1};
}

/// log(1 + f) = 2 atanh(f / (2 + f)).
Expr log_of_fraction(const Reals& reals, Expr f) {
  const Expr twice = f / reals.mad(f, 0.5, 1);
  return reals.odd_series(twice, twice * twice * 0.25, atanh_f32, atanh_f64);
}

Expr natural_log(const Reals& reals, const Split& x) {
  return reals.mad(x.exponent, ln2, log_of_fraction(reals, x.fraction));
}

Expr with_special_logs(const Reals& reals, Expr value, Expr x) {
  return reals.pick(x > 0, reals.pick(x < infinity, value, x), reals.pick(equal(x, 0), -infinity, not_a_number));
}

/// high + low, where `high` is short enough for exact products.
struct Extended {
  Expr high;
  Expr low;
};

/// With about five bits more than the type has, since a power multiplies the error by its own logarithm.
Extended extended_log2(const Reals& reals, Expr x) {
  const auto [exponent, f] = split(reals, x);
  const Expr inverse = 1 / (f + 2);
  const Expr s = f * inverse;
  const Expr s_high = reals.upper_half(s);
  const Expr s_low = reals.mad(-s_high, f, reals.mad(s_high, -2, f)) * inverse;
  const Expr z = s * s;
  const Expr tail = reals.mad(s * z, reals.polynomial(z, atanh_f32, atanh_f64), s_low);
  // The two numbers add up to 2 / ln(2).
  const Expr head = s_high * reals.by_type(0x1.716p+1, 0x1.7154768p+1);
  const Expr rest = reals.mad(tail, 2 * log2e, s_high * reals.by_type(-0x1.7135a8p-12, -0x1.6a3e80f444178p-26));
  const Expr high = reals.upper_half(head + rest + exponent);
  return {high, rest - ((high - exponent) - head)};
}

/// For a positive, finite base and any exponent but NaN.
Expr positive_power(const Reals& reals, Expr base, Expr exponent) {
  // Beyond this the result is 0, 1 or infinity already, and below it the products stay finite.
  const double limit = 0x1p70;
  const Expr y = reals.pick(exponent > limit, limit, reals.pick(exponent < -limit, -limit, exponent));
  const Extended logarithm = extended_log2(reals, base);
  const Expr y_high = reals.upper_half(y);
  const Expr high = y_high * logarithm.high;
  const Expr low = reals.mad(y - y_high, logarithm.high, y * logarithm.low);
  const Expr sum = high + low;
  const Whole k = reals.nearest(sum, 1);
  return reals.saturate_exp2(reals.scaled_exp(((high - k.real) + low) * ln2, k.integer), sum, 1);
}

Expr repeated_product(Expr base, int count) {
  if (count == 1) return base;
  const Expr half = repeated_product(base, count / 2);
  return count % 2 == 0 ? half * half : half * half * base;
}

/// For the common constant exponents; else null.
Expr simple_power(Expr x, double y, const Target& target) {
  const Reals reals(x, target);
  if (y == 0) return reals.number(1);
  if (y == 0.5) return reals.pick(equal(x, -infinity), infinity, magnitude(sqrt(x, target)));
  if (y == -0.5) return reals.pick(equal(x, -infinity), 0, magnitude(rsqrt(x, target)));
  if (std::abs(y) > 8 || std::trunc(y) != y) return {};
  return repeated_product(y < 0 ? 1 / x : x, static_cast<int>(std::abs(y)));
}

}  // namespace

Expr sqrt(Expr x, const Target& target) {
  const Reals reals(x, target);
  const Expr root = call(Op::Sqrt, {x});
  // Vulkan leaves the root of a negative number undefined.
  return reals.is_native() ? root : reals.pick(x < 0, not_a_number, root);
}

Expr rsqrt(Expr x, const Target& target) {
  return Reals(x, target).is_native() ? call(Op::NativeRsqrt, {x}) : 1 / sqrt(x, target);
}

Expr log(Expr x, const Target& target) {
  const Reals reals(x, target);
  if (reals.is_native()) return call(Op::NativeLog2, {x}) * ln2;
  return with_special_logs(reals, natural_log(reals, split(reals, x)), x);
}

Expr log2(Expr x, const Target& target) {
  const Reals reals(x, target);
  if (reals.is_native()) {
    // The fast function is a little off even for a power of two.
    const Expr estimate = call(Op::NativeLog2, {x});
    return select(equal(reals.bits(x) & 0x7fffff, 0), call(Op::Round, {estimate}), estimate);
  }
  const auto [exponent, fraction] = split(reals, x);
  return with_special_logs(reals, reals.mad(log_of_fraction(reals, fraction), log2e, exponent), x);
}

Expr log1p(Expr x, const Target& target) {
  const Reals reals(x, target);
  // Near 0, x is the fraction, with the digits that adding 1 would lose.
  const Expr sum = x + 1;
  const Expr near_zero = magnitude(x) < 0.29;
  if (reals.is_native()) return reals.pick(near_zero, log_of_fraction(reals, x), log(sum, target));
  const auto [exponent, fraction] = split(reals, sum);
  return with_special_logs(reals, natural_log(reals, {exponent, reals.pick(near_zero, x, fraction)}), sum);
}

Expr pow(Expr x, Expr y, const Target& target) {
  if (y->op == Op::Constant) {
    if (const Expr simple = simple_power(x, float_value(y->type.scalar, y->bits), target)) return simple;
  }
  const Reals reals(x, target);
  const Expr base = magnitude(x);
  const Expr ordinary = both(base > 0, base < infinity);
  const Expr extreme = reals.pick(equal(base > 0, y > 0), infinity, 0);
  const Expr size = reals.pick(ordinary, positive_power(reals, base, y), extreme);

  const auto is_whole = [](Expr value) { return equal(call(Op::Trunc, {value}), value); };
  const Expr odd = both(is_whole(y), negation(is_whole(y * 0.5)));
  const Expr complex = both(both(ordinary, x < 0), negation(is_whole(y)));
  const Expr undefined = either(complex, either(is_nan(x), is_nan(y)));
  const Expr power = reals.pick(undefined, not_a_number, reals.pick(odd, reals.flip_sign(size, x), size));
  return reals.pick(either(equal(y, 0), equal(x, 1)), 1, power);
}

}  // namespace lanecast::ir::maths
