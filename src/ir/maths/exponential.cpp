#include <numbers>

#include "ir/maths/coefficients.h"
#include "ir/maths/maths.h"
#include "ir/maths/reals.h"

namespace lanecast::ir::maths {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

/// x = k ln(2) + r.
struct Reduced {
  Expr k;
  Expr r;
};

Reduced reduce(const Reals& reals, Expr x) {
  // The first part of ln(2) is short enough for its product with k to be exact.
  const Whole k = reals.nearest(x, log2e);
  const Expr rough = reals.mad(k.real, reals.by_type(-0x1.62e4p-1, -0x1.62e42fefa4p-1), x);
  return {k.integer, reals.mad(k.real, reals.by_type(-0x1.7f7d1cp-20, 0x1.8432a1b0e2634p-43), rough)};
}

Expr native_logistic(Expr exponent) { return call(Op::NativeReciprocal, {call(Op::NativeExp2, {exponent}) + 1}); }

}  // namespace

Expr exp(Expr x, const Target& target) {
  const Reals reals(x, target);
  if (reals.is_native()) return call(Op::NativeExp2, {x * log2e});
  const auto [k, r] = reduce(reals, x);
  return reals.saturate_exp2(reals.scaled_exp(r, k), x, log2e);
}

Expr exp2(Expr x, const Target& target) {
  const Reals reals(x, target);
  if (reals.is_native()) return call(Op::NativeExp2, {x});
  const Whole k = reals.nearest(x, 1);
  return reals.saturate_exp2(reals.scaled_exp((x - k.real) * ln2, k.integer), x, 1);
}

Expr expm1(Expr x, const Target& target) {
  const Reals reals(x, target);
  // Near 0, r is x; using it shares the polynomial with exp.
  const Expr near_zero = reals.small_expm1(reals.is_native() ? x : reduce(reals, x).r);
  return reals.pick(magnitude(x) < 0.34, near_zero, exp(x, target) - 1);
}

Expr tanh(Expr x, const Target& target) {
  const Reals reals(x, target);
  if (reals.is_native()) {
    return reals.pick(magnitude(x) < 0x1p-8, x, reals.mad(native_logistic(x * (2 * log2e)), -2, 1));
  }
  const Expr a = magnitude(x);
  const auto [k, r] = reduce(reals, a * 2);
  const Expr grown = reals.pick(equal(k, 0), reals.small_expm1(r), reals.scaled_exp(r, k) - 1);
  return reals.pick(is_nan(x), x, reals.flip_sign(reals.pick(a < 20, grown / (grown + 2), 1), x));
}

Expr sigmoid(Expr x, const Target& target) {
  if (Reals(x, target).is_native()) return native_logistic(x * -log2e);
  return 1 / (exp(-x, target) + 1);
}

Expr erf(Expr x, const Target& target) {
  const Reals reals(x, target);
  const Expr a = magnitude(x);
  const Expr bounded = min(a, reals.by_type(4, 6));
  const Expr exponent = bounded * reals.polynomial(bounded, erf_f32, erf_f64);
  if (reals.is_native()) {
    return reals.pick(a < 0x1p-8, x * (2 * std::numbers::inv_sqrtpi), reals.flip_sign(1 - exp2(exponent, target), x));
  }
  const Whole k = reals.nearest(exponent, 1);
  const Expr r = (exponent - k.real) * ln2;
  const Expr rise = reals.pick(exponent <= -0.5, 1 - reals.scaled_exp(r, k.integer), magnitude(reals.small_expm1(r)));
  return reals.flip_sign(rise, x);
}

}  // namespace lanecast::ir::maths
