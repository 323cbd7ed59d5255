// A field of a word that is given an exponent where it lies is a float already, but for a constant. So each of a word's
// packed weights takes one mask and one subtraction, and needs no shift or slow conversion.

#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "ir/build.h"
#include "ir/passes/emulate/words.h"
#include "ir/passes/lower.h"
#include "ir/passes/lower/fields.h"
#include "ir/passes/rewriting.h"
#include "support/matrix_units.h"

namespace lanecast::ir {
namespace {

constexpr int kFractionBits = std::numeric_limits<float>::digits - 1;
constexpr std::uint32_t kExponentBits = 0x7F800000;
constexpr int kExponentBias = 127;
constexpr int kMostZeroPoint = 1 << 16;
/// Brings the fields that lie under the exponent into the fraction, all with one shift.
constexpr int kUpperShift = 12;

/// Null unless the usual way would take more than a byte's conversion.
Expr as_float(Expr value) {
  value = lane_as_operation(value);
  // A zero point is converted once for many weights.
  if (value->op == Op::Sub && !value->may_wrap && !constant_value(value->operands[1]) &&
      value->operands[1]->facts.within(-kMostZeroPoint, kMostZeroPoint)) {
    const Expr weight =
        value->facts.within(-2 * kMostZeroPoint, 2 * kMostZeroPoint) ? as_float(value->operands[0]) : Expr();
    return weight ? weight - cast(ScalarType::F32, value->operands[1]) : Expr();
  }
  const std::optional<FieldNumber> number = number_of(value);
  if (!number || number->is_signed || (number->field.width == kWidestField && number->offset == 0)) return {};
  auto [word, first, width, is_whole] = number->field;
  if (first + width > kFractionBits) {
    word = word >> kUpperShift;
    first -= kUpperShift;
  }
  const int power = kFractionBits - first;
  const double bias = std::ldexp(1, power) - static_cast<double>(number->offset);
  if (std::abs(bias) > 0x1p24) return {};
  const std::uint32_t kept = static_cast<std::uint32_t>(kExponentBias + power) << kFractionBits | ((1U << width) - 1)
                                                                                                      << first;
  return bitcast({ScalarType::F32}, (word | kExponentBits) & kept) - bias;
}

/// The half of `word` that is number `from`, as its half number `to`.
Expr moved_half(Expr word, int from, int to) {
  if (from == to) return word & (0xFFFFU << 16 * to);
  return from > to ? word >> 16 : word << 16;
}

/// The same for two fields, which become a pair of 16-bit floats.
Expr as_halves(const std::array<Expr, 2>& values, ScalarType half) {
  const int fraction_bits = digits_of_half(half) - 1;
  const auto step = static_cast<int>(std::bit_floor(static_cast<unsigned>(fraction_bits)));
  std::array<Expr, 2> words;
  std::array<int, 2> shifts = {};
  std::uint32_t kept = 0;
  std::uint32_t signs = 0;
  std::uint32_t biases = 0;
  for (int n = 0; n < 2; ++n) {
    const std::optional<FieldNumber> number = number_of(values[n]);
    if (!number || number->field.width > fraction_bits) return {};
    const auto [word, first, width, is_whole] = number->field;
    const int place = first % step + width <= fraction_bits ? first % step : 0;
    const bool straddles = first % 16 + width > 16;
    words[n] = straddles ? word >> (first - place) : word;
    shifts[n] = straddles ? 0 : first - place;
    // With its sign flipped, a signed field is greater by a constant.
    const std::uint32_t sign = number->is_signed ? 1U << (width - 1) : 0;
    const double power = std::ldexp(1, fraction_bits - place);
    const double bias = power + sign - static_cast<double>(number->offset);
    if (float_value(half, float_bits(half, bias)) != bias) return {};
    kept |= (static_cast<std::uint32_t>(float_bits(half, power)) | ((1U << width) - 1) << place) << 16 * n;
    signs |= sign << place << 16 * n;
    biases |= static_cast<std::uint32_t>(float_bits(half, bias)) << 16 * n;
  }
  // The two halves are joined before a shift that they share, so that other fields of theirs can use them too.
  const int common = shifts[0] % 16 == shifts[1] % 16 ? shifts[0] % 16 : 0;
  for (int n = 0; n < 2; ++n) words[n] = words[n] >> (shifts[n] % 16 - common);
  const Expr joined = words[0] == words[1] && shifts[0] < 16 && shifts[1] >= 16
                          ? words[0]
                          : moved_half(words[0], shifts[0] / 16, 0) | moved_half(words[1], shifts[1] / 16, 1);
  const auto word = [&](std::uint64_t bits) { return constant_bits(*joined->pool, {ScalarType::U32}, bits); };
  const Expr exponents = word(float_bits(half, HUGE_VAL) * 0x10001);
  const Expr biased = signs == 0 ? ((joined >> common) | exponents) & kept
                                 : ((joined >> common) & (~exponents & kept)) ^ ((exponents & kept) | signs);
  return call(half == ScalarType::F16 ? Op::MulSubF16 : Op::MulSubBf16,
              {biased, word(float_bits(half, 1) * 0x10001), word(biases)});
}

/// The `f32` value's lane as the word that it was converted from, or null.
Expr whole_in(Expr value, int n) {
  const Expr own = lane_as_operation(lane(value, n));
  return own->op == Op::Cast && is_word(own->operands[0]->type) ? own->operands[0] : Expr();
}

/// Null unless every lane is made from fields.
Expr converted(Expr node, const Target& target) {
  const ScalarType half = node->op == Op::PackF16 ? ScalarType::F16 : ScalarType::BF16;
  const bool packs = (node->op == Op::PackF16 || node->op == Op::PackBf16) && computes_in_pairs(target, half);
  if (!packs && !(node->op == Op::Cast && node->type.scalar == ScalarType::F32 && is_word(node->operands[0]->type)))
    return {};
  const Expr source = node->operands[0];
  std::vector<Expr> lanes;
  for (int n = 0; n < node->type.lanes; ++n) {
    if (packs) {
      const std::array wholes = {whole_in(source, 2 * n), whole_in(source, 2 * n + 1)};
      lanes.push_back(wholes[0] && wholes[1] ? as_halves(wholes, half) : Expr());
    } else {
      lanes.push_back(as_float(lane(source, n)));
    }
    if (!lanes.back()) return {};
  }
  return concat(std::move(lanes));
}

}  // namespace

void convert_fields(Module& module, const Target& target) {
  if (target.cpu) return;
  for (Kernel& kernel : module.kernels) {
    rewrite_nodes(kernel.body, [&](Expr node, std::vector<Expr> operands) {
      const Expr found = converted(node, target);
      return found ? found : rebuild(node, std::move(operands));
    });
  }
}

}  // namespace lanecast::ir
