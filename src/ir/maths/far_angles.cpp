// Payne and Hanek's reduction: of the long product x * 2 / pi, only the digits around the point are worked out. The
// digits are short, so that a column of their products fits an `i32`.

#include "ir/maths/far_angles.h"

#include <bit>
#include <cstddef>
#include <numbers>
#include <vector>

namespace lanecast::ir::maths {
namespace {

constexpr int kDigitBits = 14;
constexpr int kBase = 1 << kDigitBits;

/// The digits of 2 / pi. That of weight kBase^-k is at kUnitDigit + k.
constexpr int kUnitDigit = 2;
constexpr int kTwoOverPi[] = {0,     0,     0,     10430, 6198,  14649, 1045,  2687,  629,   8007,  13620, 14192, 3510,
                              2646,  6460,  4324,  1055,  14661, 9131,  14254, 15446, 1756,  9326,  3728,  9437,  2944,
                              1609,  3002,  8349,  1608,  7422,  1914,  12747, 1190,  10046, 14880, 9055,  5306,  15172,
                              8506,  6599,  154,   13407, 8080,  5017,  1880,  14723, 5326,  8009,  12817, 8075,  12158,
                              4739,  11391, 14487, 16375, 8281,  8255,  12079, 1122,  13728, 10676, 8045,  3487,  11506,
                              7980,  2487,  5073,  9206,  6777,  8170,  2909,  4731,  11039, 11237, 15454, 13264, 7399,
                              14218, 5284,  11942, 12269, 8113,  2019,  5584,  8536,  816};

/// `count` digits from the place `first` on, which is at most `last`. They are shifted into place by halves, since a
/// driver might set a table up in every thread.
std::vector<Expr> digits_from(Expr first, int last, int count) {
  std::vector<Expr> digits;
  for (int place = 0; place < last + count; ++place)
    digits.push_back(integer(*first->pool, first->type, kTwoOverPi[place]));
  for (std::size_t step = std::bit_floor(static_cast<unsigned>(last)); step > 0; step /= 2) {
    const Expr moves = not_equal(first & step, 0);
    const std::size_t needed = count + step - 1;
    for (std::size_t place = 0; place < needed && place + step < digits.size(); ++place) {
      digits[place] = select(moves, digits[place + step], digits[place]);
    }
  }
  digits.resize(count);
  return digits;
}

}  // namespace

QuarterTurns reduce_far_angle(const Reals& reals, Expr x) {
  // The nearest that an `f32` comes to a multiple of pi / 2 is about 2^-30, and an `f64` 2^-62. The columns reach a
  // whole significand below that.
  const int columns = reals.is_double() ? 10 : 5;
  const int limbs = reals.is_double() ? 5 : 3;

  // |x| is its limbs times a power of the base.
  const auto [significand, exponent] = reals.unpack(x);
  const Expr scale = max(exponent + kUnitDigit * kDigitBits, 0);
  const Expr shift = scale % kDigitBits;
  std::vector<Expr> parts = {(cast(ScalarType::I32, significand) << shift) & (kBase - 1)};
  for (int limb = 1; limb < limbs; ++limb) {
    parts.push_back(cast(ScalarType::I32, significand >> (limb * kDigitBits - shift)) & (kBase - 1));
  }
  const int last = (reals.exponent_bias() - reals.fraction_bits()) / kDigitBits + kUnitDigit;
  const std::vector<Expr> digits = digits_from(scale / kDigitBits, last, columns + limbs);

  // Digits of either sign keep a fraction that is just short of 1 as exact as one just past 0.
  Expr sum = integer(*x->pool, scale->type, 0);
  Expr fraction = reals.number(0);
  for (int column = columns;; --column) {
    for (int limb = 0; limb < limbs; ++limb) sum = sum + parts[limb] * digits[column + limb];
    if (column == 0) break;
    const Expr carry = (sum + kBase / 2) >> kDigitBits;
    fraction = (fraction + reals.from_integer(sum - carry * kBase)) * (1.0 / kBase);
    sum = carry;
  }
  const Expr rest = reals.flip_sign(fraction * (std::numbers::pi / 2), x);
  const Expr quarters = select(x < 0, -sum, sum);
  return {quarters, reals.pick(magnitude(x) < infinity, rest, not_a_number)};
}

}  // namespace lanecast::ir::maths
