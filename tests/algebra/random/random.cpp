#include "algebra/random/random.h"

#include <cmath>

namespace lanecast::test {

std::uint64_t Random::value(ScalarType type) {
  if (type == ScalarType::Bool) return below(2);
  const int kind = below(10);
  const int sign = chance(30) ? -1 : 1;
  if (is_float(type)) {
    if (kind < 4) return float_bits(type, between(-12, 12) * 0.25);
    if (kind < 6) return float_bits(type, sign * pick<double>({0, 1, HUGE_VAL, NAN, 65504, 65520, 3e38}));
    const double scale = std::ldexp(sign, kind < 8 ? pick({7, 8, 15, 16, 31, 32, 63, 64}) : between(-30, 30));
    return float_bits(type, scale * (kind < 8 ? pick({1.0, 1 - 0x1p-24, 1 - 0x1p-53, 1 + 0x1p-23}) : 1 + fraction()));
  }
  if (kind < 4) return integer_bits(type, sign * below(10));
  const WideInt power =
      WideInt{sign} << (kind < 6 ? below(bit_width(type)) : pick({3, 4, 5, 7, 8, 15, 16, 31, 32, 63}));
  return integer_bits(type, kind < 8 ? power + pick({0, 0, -1, 1}) : next());
}

bool same_value(ScalarType type, std::uint64_t a, std::uint64_t b, bool signed_zeros) {
  if (a == b || !is_float(type)) return a == b;
  const double first = float_value(type, a);
  const double second = float_value(type, b);
  return (std::isnan(first) && std::isnan(second)) || (first == second && !signed_zeros);
}

}  // namespace lanecast::test
