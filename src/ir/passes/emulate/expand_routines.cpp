// 64-bit operations that GPUs have no instruction for. Where a kernel has one of them, NVIDIA's Vulkan driver
// may compile other parts of it wrongly.

#include <utility>
#include <vector>

#include "ir/maths/doubles.h"
#include "ir/passes/emulate.h"
#include "ir/passes/emulate/word_pair.h"
#include "ir/passes/emulate/words.h"
#include "support/driver_faults.h"

namespace lanecast::ir {
namespace {

constexpr ScalarType kLong = ScalarType::U64;

word_pair::Pair long_halves(Expr value) {
  return {cast(kLong, cast(kWord, value)), binary(Op::NativeShiftRight, value, 32)};
}
Expr overflow_of_product(Expr a, Expr b) { return word_pair::product_high(a, b, long_halves); }

/// At most 2^64 / divisor, and less than 2 below it.
Expr scaled_reciprocal(Expr divisor) {
  const word_pair::Pair words = word_pair::split(divisor);
  const Expr high = cast(ScalarType::F32, words.high) * 0x1p32;
  const Expr real = high + cast(ScalarType::F32, words.low);
  // Short of 2^64 by more than these roundings and a GPU's division can add.
  Expr reciprocal = word_pair::join(word_pair::from_float(0x1.ffffep63 / real));
  // Each step of Newton's method squares the error, which starts at 2^-19.
  for (int step = 0; step < 2; ++step) reciprocal = reciprocal + overflow_of_product(reciprocal, -divisor * reciprocal);
  return reciprocal;
}

Expr divide_by_reciprocal(Op op, Expr dividend, Expr divisor) {
  Expr quotient = overflow_of_product(dividend, scaled_reciprocal(divisor));
  Expr remainder = dividend - quotient * divisor;
  for (int step = 0; step < 2; ++step) {
    const Expr is_short = divisor <= remainder;
    quotient = select(is_short, quotient + 1, quotient);
    remainder = select(is_short, remainder - divisor, remainder);
  }
  return op == Op::NativeDiv ? quotient : remainder;
}

/// Null for any other operation.
Expr expand_integer_routine(Expr node, const std::vector<Expr>& operands, const Target& target) {
  const ScalarType type = node->type.scalar;
  if ((node->op == Op::NativeDiv || node->op == Op::NativeRem) && is_int64(node->type)) {
    const Expr dividend = cast(kLong, operands[0]);
    const Expr result = divide_by_reciprocal(node->op, dividend, cast(kLong, operands[1]));
    return cast(type, node->facts.fits(kWord) ? cast(kWord, result) : result);
  }
  if (!target.int64) return {};  // `emulate_int64` converts the words themselves.
  if (node->op == Op::NativeFloatToInt && is_int64(node->type))
    return cast(type, word_pair::join(word_pair::from_float(operands[0])));
  if (node->op != Op::Cast || !is_float(type) || !is_int64(operands[0]->type)) return {};
  return word_pair::to_float(word_pair::split(operands[0]), is_signed(operands[0]->type.scalar), type);
}

Expr expand_double_routine(Expr node, const std::vector<Expr>& operands, const Target& target) {
  if (node->type.scalar != ScalarType::F64 || !target.int64 || !target.fused_multiply_add) return {};
  if (node->op == Op::Div) return maths::divide_by_newton(operands[0], operands[1], target);
  if (node->op == Op::Sqrt) return maths::sqrt_by_newton(operands[0], target);
  const bool widens = node->op == Op::Cast && operands[0]->type.scalar == ScalarType::F32;
  return widens ? maths::widen_by_bits(operands[0], target) : Expr();
}

}  // namespace

void expand_routines(Module& module, const Target& target) {
  if (target.int64 && !target.faults.has(DriverFault::WideRoutines)) return;
  for (Kernel& kernel : module.kernels) {
    if (!uses_type(kernel, [](Type type) { return bit_width(type.scalar) == 64; })) continue;
    rewrite_nodes(kernel.body, [&](Expr node, std::vector<Expr> operands) {
      Expr expanded = expand_integer_routine(node, operands, target);
      if (!expanded) expanded = expand_double_routine(node, operands, target);
      return expanded ? expanded : rebuild(node, std::move(operands));
    });
  }
}

}  // namespace lanecast::ir
