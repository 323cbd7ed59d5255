#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "ir/maths/coefficients.h"
#include "ir/maths/far_angles.h"
#include "ir/maths/maths.h"
#include "ir/maths/reals.h"

namespace lanecast::ir::maths {
namespace {

using std::numbers::pi;

// pi / 2 as sums: of full numbers, and of three short ones and a full one.
constexpr std::array full_parts_f32 = {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50};
constexpr std::array full_parts_f64 = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110};
constexpr std::array short_parts_f32 = {0x1.922p+0, -0x1.2afp-18, 0x1.0b4p-34, 0x1.84698ap-48};
constexpr std::array short_parts_f64 = {0x1.921fb54p+0, 0x1.10b461p-30, 0x1.a62633p-58, 0x1.45c06e0e68948p-86};

/// x - k pi / 2, to nearly full precision even where almost everything cancels.
Expr subtract_quarter_turns(const Reals& reals, Expr x, const Whole& k) {
  Expr r = x;
  if (reals.is_fused()) {
    for (const double part : reals.is_double() ? full_parts_f64 : full_parts_f32)
      r = fma(k.real, reals.number(-part), r);
    return r;
  }
  // Unfused, a product is exact only between short factors, so k is cut in two as well.
  const int low_bits = reals.is_double() ? 24 : 10;
  const Expr k_high = reals.from_integer((k.integer + (1 << (low_bits - 1))) & -(1 << low_bits));
  const Expr k_low = k.real - k_high;
  const auto& parts = reals.is_double() ? short_parts_f64 : short_parts_f32;
  for (const double part : std::span(parts).first(3)) r = reals.mad(k_low, -part, reals.mad(k_high, -part, r));
  return reals.mad(k.real, -parts.back(), r);
}

/// An angle as whole quarter turns, and the sine and cosine of what is left. NaN for one that is not finite.
struct Angle {
  Expr quarters;
  Expr sine;
  Expr cosine;
};

Angle in_quarter_turns(const Reals& reals, Expr x, const RareBranch& branch) {
  const Whole k = reals.nearest(x, 2 / pi);
  const Expr rest = subtract_quarter_turns(reals, x, k);
  const QuarterTurns far = reduce_far_angle(reals, x);
  const Expr is_far = magnitude(x) >= std::ldexp(1, far_angle_exponent(reals));
  const std::vector<Expr> turns = branch(is_far, {far.quarters, far.rest}, {k.integer, rest});
  const Expr r = turns[1];
  const Expr z = r * r;
  return {turns[0], reals.odd_series(r, z, sin_f32, sin_f64), reals.mad(z, reals.polynomial(z, cos_f32, cos_f64), 1)};
}

Expr has_bit(Expr quarters, int bit) { return not_equal(quarters & bit, 0); }

Expr sine_after(const Angle& angle, Expr quarters) {
  const Expr value = select(has_bit(quarters, 1), angle.cosine, angle.sine);
  return select(has_bit(quarters, 2), -value, value);
}

/// asin(|x|) up to 1/2, and beyond it half of acos(|x|).
struct Arc {
  Expr is_small;
  Expr value;
};

Arc arc_of(const Reals& reals, Expr x, const Target& target) {
  const Expr a = magnitude(x);
  const Expr is_small = a <= 0.5;
  const Expr folded = reals.mad(a, -0.5, 0.5);
  const Expr z = reals.pick(is_small, a * a, folded);
  return {is_small, reals.odd_series(reals.pick(is_small, a, sqrt(folded, target)), z, asin_f32, asin_f64)};
}

/// The angle in the first quadrant whose tangent, or where it is steep whose cotangent, is `ratio` <= 1.
Expr angle_of(const Reals& reals, Expr ratio, Expr is_steep) {
  const Expr angle = reals.odd_series(ratio, ratio * ratio, atan_f32, atan_f64);
  return reals.pick(is_steep, pi / 2 - angle, angle);
}

}  // namespace

Expr sin(Expr x, const Target& target, const RareBranch& branch) {
  const Angle angle = in_quarter_turns(Reals(x, target), x, branch);
  return sine_after(angle, angle.quarters);
}

Expr cos(Expr x, const Target& target, const RareBranch& branch) {
  const Angle angle = in_quarter_turns(Reals(x, target), x, branch);
  return sine_after(angle, angle.quarters + 1);
}

Expr tan(Expr x, const Target& target, const RareBranch& branch) {
  const Angle angle = in_quarter_turns(Reals(x, target), x, branch);
  const Expr odd = has_bit(angle.quarters, 1);
  return select(odd, -angle.cosine, angle.sine) / select(odd, angle.sine, angle.cosine);
}

Expr asin(Expr x, const Target& target) {
  const Reals reals(x, target);
  const Arc arc = arc_of(reals, x, target);
  return reals.flip_sign(reals.pick(arc.is_small, arc.value, reals.mad(arc.value, -2, pi / 2)), x);
}

Expr acos(Expr x, const Target& target) {
  const Reals reals(x, target);
  const Arc arc = arc_of(reals, x, target);
  const Expr signed_arc = reals.flip_sign(arc.value, x);
  return reals.pick(arc.is_small, pi / 2 - signed_arc, reals.mad(signed_arc, 2, reals.pick(x < 0, pi, 0)));
}

Expr atan(Expr x, const Target& target) {
  const Reals reals(x, target);
  const Expr a = magnitude(x);
  return reals.flip_sign(angle_of(reals, reals.pick(a > 1, 1 / a, a), a > 1), x);
}

Expr atan2(Expr y, Expr x, const Target& target) {
  const Reals reals(x, target);
  const Expr across = magnitude(x);
  const Expr up = magnitude(y);
  const Expr diagonal = reals.pick(equal(up, 0), 0, 1);
  const Expr ratio = reals.pick(equal(up, across), diagonal, divide(min(up, across), max(up, across), target));
  const Expr angle = angle_of(reals, ratio, up > across);
  return reals.flip_sign(reals.pick(reals.bits(x) < 0, pi - angle, angle), y);
}

}  // namespace lanecast::ir::maths
