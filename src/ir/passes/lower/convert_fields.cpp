// A field of a word that is given an exponent where it lies is a float already, but for a constant. So each of a word's
// packed weights takes one mask and one subtraction, and needs no shift or slow conversion.

#include <bit>
#include <cmath>
#include <limits>

#include "ir/build.h"
#include "ir/passes/lower.h"

namespace lanecast::ir {
namespace {

constexpr int kFractionBits = std::numeric_limits<float>::digits - 1;
constexpr std::uint32_t kExponentBits = 0x7F800000;
constexpr int kExponentBias = 127;
constexpr int kWidestField = 8;
/// Brings the fields that lie under the exponent into the fraction, all with one shift.
constexpr int kUpperShift = 12;

/// A value whose lowest bits are those of `word` from `first` on.
struct Field {
  Expr word;
  int first = 0;
  int width = 32;
  bool is_whole = true;  ///< Its other bits are 0.
};

bool is_word(Expr value) { return is_integer(value->type.scalar) && bit_width(value->type.scalar) == 32; }

bool is_step(Op op) { return op == Op::BitAnd || op == Op::ShiftRight || op == Op::NativeShiftRight; }

Field field_of(Expr value) {
  const Field whole = {cast(ScalarType::U32, value)};
  const std::vector<Expr>& operands = value->operands;
  if (operands.empty() || !is_word(operands[0])) return whole;
  if (value->op == Op::Cast || (value->op == Op::Bitcast && operands[0]->type.lanes == 1)) return field_of(operands[0]);
  if (value->op == Op::Slice) {
    const Expr vector = operands[0];
    if (vector->op != Op::Cast && !is_step(vector->op)) return whole;
    std::vector<Expr> lanes;
    for (const Expr operand : vector->operands)
      lanes.push_back(operand->type.lanes == 1 ? operand : lane(operand, static_cast<int>(value->bits)));
    return field_of(vector->op == Op::Cast ? cast(value->type.scalar, lanes[0]) : call(vector->op, std::move(lanes)));
  }
  if (!is_step(value->op)) return whole;
  Field field = field_of(operands[0]);
  const std::optional<WideInt> constant = constant_value(operands[1]);
  if (value->op == Op::BitAnd) {
    const auto mask = static_cast<std::uint32_t>(constant.value_or(0));
    const int width = std::popcount(mask);
    if (!std::has_single_bit(mask + 1) || width == 0 || (width > field.width && !field.is_whole)) return whole;
    return {field.word, field.first, std::min(width, field.width)};
  }
  if (!operands[1]->facts.within(0, field.width - 1)) return whole;
  const auto most = static_cast<int>(operands[1]->facts.high);
  if (!constant) return {field.word >> operands[1], field.first, field.width - most, false};
  return {field.word, field.first + most, field.width - most, field.is_whole && operands[0]->facts.low >= 0};
}

/// Null unless it is a narrow field plus `offset`, and the usual way would take more than a byte's conversion.
Expr field_as_float(Expr value, WideInt offset) {
  auto [word, first, width, is_whole] = field_of(value);
  if (!is_whole || width > kWidestField || (width == kWidestField && offset == 0)) return {};
  if (first + width > kFractionBits) {
    word = word >> kUpperShift;
    first -= kUpperShift;
  }
  const int power = kFractionBits - first;
  const double bias = std::ldexp(1, power) - static_cast<double>(offset);
  if (std::abs(bias) > 0x1p24) return {};
  const std::uint32_t kept = static_cast<std::uint32_t>(kExponentBias + power) << kFractionBits | ((1U << width) - 1)
                                                                                                      << first;
  return bitcast({ScalarType::F32}, (word | kExponentBits) & kept) - bias;
}

Expr converted(Expr value) {
  WideInt offset = 0;
  const bool has_offset = (value->op == Op::Add || value->op == Op::Sub) && !value->may_wrap;
  if (const std::optional<WideInt> constant = has_offset ? constant_value(value->operands[1]) : std::nullopt) {
    offset = value->op == Op::Add ? *constant : -*constant;
    value = value->operands[0];
  }
  std::vector<Expr> lanes;
  for (int n = 0; n < value->type.lanes; ++n) {
    const Expr own = value->type.lanes == 1 ? value : lane(value, n);
    if (!lanes.emplace_back(field_as_float(own, offset))) return {};
  }
  return concat(std::move(lanes));
}

}  // namespace

void convert_fields(Module& module, const Target& target) {
  if (target.cpu) return;
  for (Kernel& kernel : module.kernels) {
    rewrite_nodes(kernel.body, [](Expr node, std::vector<Expr> operands) {
      const bool converts = node->op == Op::Cast && node->type.scalar == ScalarType::F32 && is_word(operands[0]);
      const Expr found = converts ? converted(operands[0]) : Expr();
      return found ? found : rebuild(node, std::move(operands));
    });
  }
}

}  // namespace lanecast::ir
