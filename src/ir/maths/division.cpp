// `/`, `//` and `%` of floats. The last two start from a remainder that is exact, as C's `fmod` is.

#include <cmath>
#include <vector>

#include "ir/maths/maths.h"
#include "ir/maths/reals.h"

namespace lanecast::ir::maths {
namespace {

/// a = quotient b + remainder, with |remainder| < |b|.
struct Divided {
  Expr quotient;
  Expr remainder;
};

/// Whether a remainder has the other sign than the divisor, so that Python takes one more step.
/// By its bits, since a comparison may take for 0 a subnormal that would still be returned.
Expr is_opposed(const Reals& reals, Expr remainder, Expr b) {
  const ScalarType natural = unsigned_type(bit_width(b->type.scalar));
  return cast(natural, reals.bits(reals.flip_sign(remainder, b))) > cast(natural, reals.bits(-0.0));
}

/// With the leading bit of a subnormal in place too.
Unpacked unpack_normalised(const Reals& reals, Expr x) {
  const auto [significand, exponent] = reals.unpack(x);
  const int spare_bits = bit_width(x->type.scalar) - 1 - reals.fraction_bits();
  const Expr shift = cast(ScalarType::I32, call(Op::Clz, {significand})) - spare_bits;
  return {significand << shift, exponent - shift};
}

/// whole 2^exponent, in two steps, since the power alone may be out of range.
Expr scaled(const Reals& reals, Expr whole, Expr exponent) {
  const Expr bounded = max(min(exponent, 2 * reals.exponent_bias()), 2 - 2 * reals.exponent_bias());
  const Expr partial = reals.from_integer(whole) * reals.power_of_two(bounded >> 1);
  return partial * reals.power_of_two(bounded - (bounded >> 1));
}

/// Divides by a significand the product of two numbers of about its size. Floats give the quotient to within a few
/// units, and what that leaves is small enough to come out right in wrapping integers.
class LongDivision {
 public:
  LongDivision(const Reals& reals, Expr divisor)
      : reals_(reals), divisor_(divisor), inverse_(reals.reciprocal(reals.from_integer(divisor))) {}

  /// The remainder has either sign, and is barely larger than the divisor at most.
  Divided of_product(Expr x, Expr y) const {
    const Expr first = reals_.from_integer(x);
    const Expr rough = estimate(first * reals_.from_integer(y), divisor_->type.scalar);
    const Expr product = x * y;
    const Expr rest = product - rough * divisor_;
    const Expr step = cast(divisor_->type.scalar, estimate(reals_.from_integer(rest), ScalarType::I32));
    const Expr quotient = rough + step;
    return {quotient, rest - step * divisor_};
  }

  /// The same, with a remainder from 0 to below the divisor.
  Divided exactly_of_product(Expr x, Expr y) const {
    Divided result = of_product(x, y);
    const auto move = [&](Expr condition, int step) {
      result = {select(condition, result.quotient + step, result.quotient),
                select(condition, result.remainder - divisor_ * step, result.remainder)};
    };
    move(result.remainder < 0, -1);
    move(result.remainder < 0, -1);
    move(result.remainder >= divisor_, 1);
    return result;
  }

 private:
  Expr estimate(Expr dividend, ScalarType type) const {
    return fold(*dividend->pool, {Op::NativeFloatToInt, dividend->type.with_scalar(type), {dividend * inverse_}});
  }

  const Reals& reals_;
  Expr divisor_;
  Expr inverse_;
};

/// C's `fmod`, for any operands. The power of two between them is taken modulo the divisor by repeated squaring.
Expr any_remainder(const Reals& reals, Expr a, Expr b) {
  const Unpacked dividend = unpack_normalised(reals, a);
  const Unpacked divisor = unpack_normalised(reals, b);
  const LongDivision division(reals, divisor.significand);
  const Expr distance = max(dividend.exponent - divisor.exponent, 0);
  const int squarings = reals.is_double() ? 6 : 4;  // The distance's other bits give a power below the divisor.
  Expr power = integer(*a->pool, divisor.significand->type, 1) << (distance >> squarings);
  for (int bit = squarings - 1; bit >= 0; --bit) {
    power = division.of_product(power, power << ((distance >> bit) & 1)).remainder;
  }
  const Expr size = scaled(reals, division.exactly_of_product(power, dividend.significand).remainder, divisor.exponent);
  const Expr remainder = reals.pick(magnitude(a) < magnitude(b), a, reals.flip_sign(size, a));
  const Expr is_finite = magnitude(a) < infinity;
  return reals.pick(both(is_finite, magnitude(b) > 0), remainder, not_a_number);
}

/// a / b rounded to nearest, which a GPU's own division is not, for finite operands other than 0. A subnormal
/// result is rounded twice.
Expr nearest_quotient(const Reals& reals, Expr a, Expr b) {
  const Unpacked dividend = unpack_normalised(reals, a);
  const Unpacked divisor = unpack_normalised(reals, b);
  const Expr shift = cast(ScalarType::I32, dividend.significand < divisor.significand) + reals.fraction_bits();
  const Expr power = integer(*a->pool, divisor.significand->type, 1) << shift;
  const auto [quotient, remainder] =
      LongDivision(reals, divisor.significand).exactly_of_product(dividend.significand, power);
  const Expr nearest = select(remainder * 2 > divisor.significand, quotient + 1, quotient);
  const Expr size = scaled(reals, nearest, dividend.exponent - divisor.exponent - shift);
  return reals.flip_sign(reals.flip_sign(size, a), b);
}

Expr any_floor_quotient(const Reals& reals, Expr a, Expr b) {
  const Expr remainder = any_remainder(reals, a, b);
  const Expr multiple = a - remainder;
  const Expr exact = reals.pick(equal(multiple, 0), 0, nearest_quotient(reals, multiple, b));
  const Expr lowered = select(is_opposed(reals, remainder, b), exact - 1, exact);
  const Expr floor = call(Op::Floor, {lowered});
  const Expr nearest = select(lowered - floor > 0.5, floor + 1, floor);
  const Expr undefined = reals.pick(equal(b, 0), a * reals.flip_sign(reals.number(infinity), b), not_a_number);
  return select(is_nan(remainder), undefined, nearest);
}

/// A division in a few steps, and the lanes for which it is wrong.
struct QuickDivision {
  Divided result;
  Expr fails;
};

bool is_whole_power_of_two(Expr x) {
  int exponent = 0;
  return x->op == Op::Constant && std::abs(std::frexp(float_value(x->type.scalar, x->bits), &exponent)) == 0.5 &&
         exponent > 0 && exponent < 100;
}

QuickDivision divide_quickly(const Reals& reals, Expr a, Expr b) {
  const Expr ratio = a * reals.reciprocal(b);
  if (is_whole_power_of_two(b)) {
    const Expr quotient = call(Op::Trunc, {ratio});
    const Expr remainder = reals.mad(-quotient, b, a);
    return {{select(is_nan(remainder), remainder, quotient), remainder}, boolean(*a->pool, false)};
  }
  const Expr quotient = reals.pick(magnitude(a) < magnitude(b), 0, call(Op::Round, {ratio}));
  // Unfused, only a short quotient times half of the divisor is exact.
  const Expr high = reals.upper_half(b);
  const Expr remainder =
      reals.is_fused() ? reals.mad(-quotient, b, a) : reals.mad(-quotient, b - high, reals.mad(-quotient, high, a));
  const double largest = reals.is_fused() ? reals.by_type(0x1p20, 0x1p48) : reals.by_type(0x1p10, 0x1p24);
  // Between these bounds no step overflows or underflows.
  const double range = reals.by_type(0x1p100, 0x1p960);
  const Expr is_moderate = call(Op::LogicalAnd, {magnitude(b) < range, magnitude(b) > 1 / range});
  return {{quotient, remainder}, negation(both(is_moderate, magnitude(ratio) < largest))};
}

}  // namespace

Expr divide(Expr x, Expr y, const Target& target) {
  const Reals reals(x, target);
  if (reals.divides_roughly()) {
    // With a 0, an infinity or a NaN, only the kind of the divisor matters.
    const auto is_ordinary = [](Expr z) { return call(Op::LogicalAnd, {magnitude(z) > 0, magnitude(z) < infinity}); };
    const Expr kind = reals.pick(is_ordinary(y), reals.flip_sign(reals.number(1), y), y);
    const Expr quotient = nearest_quotient(reals, x, y);
    return select(call(Op::LogicalAnd, {is_ordinary(x), is_ordinary(y)}), quotient, x / kind);
  }
  if (reals.is_double() || divides_by_any_f32(target) || x == reals.number(1)) return x / y;
  const Expr scale = reals.pick(magnitude(y) > 0x1p126, 0.25, 1);
  return (x * scale) / (y * scale);
}

Expr floor_divide(Expr a, Expr b, const Target& target, const RareBranch& branch) {
  const Reals reals(a, target);
  const auto [result, fails] = divide_quickly(reals, a, b);
  const Expr quotient = select(is_opposed(reals, result.remainder, b), result.quotient - 1, result.quotient);
  return is_false(fails) ? quotient : branch(fails, {any_floor_quotient(reals, a, b)}, {quotient})[0];
}

Expr modulo(Expr a, Expr b, const Target& target, const RareBranch& branch) {
  const Reals reals(a, target);
  if (b == reals.number(1)) return a - call(Op::Floor, {a});
  const auto [result, fails] = divide_quickly(reals, a, b);
  const Expr remainder =
      is_false(fails) ? result.remainder : branch(fails, {any_remainder(reals, a, b)}, {result.remainder})[0];
  return select(is_opposed(reals, remainder, b), remainder + b, remainder);
}

}  // namespace lanecast::ir::maths
