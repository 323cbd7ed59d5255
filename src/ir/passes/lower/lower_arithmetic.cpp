#include <algorithm>
#include <cmath>

#include "ir/build.h"
#include "ir/facts.h"
#include "ir/maths/reals.h"
#include "ir/passes/lower.h"
#include "support/driver_faults.h"

namespace lanecast::ir {
namespace {

using maths::is_nan;

/// A lowered operand. Its facts are the original's, as the lowered form may hide them.
struct Known {
  Expr value;
  Facts facts;
};

int width_of(Expr expr) { return bit_width(expr->type.scalar); }
Expr like(Expr example, const Operand& number) { return number.beside(example); }
Expr as_unsigned(Expr expr) { return cast(unsigned_type(width_of(expr)), expr); }
Expr widened(Expr real) { return width_of(real) < 32 ? cast(ScalarType::F32, real) : real; }

Expr shift_right(Expr value, int count) { return binary(Op::NativeShiftRight, value, count); }

Expr is_finite(Expr real) {
  const Expr largest = constant_bits(*real->pool, real->type, float_bits(real->type.scalar, HUGE_VAL) - 1);
  return call(Op::Abs, {real}) <= largest;
}

/// A GPU divides one lane at a time anyway, and NVIDIA's compilers get some vector divisions wrong.
Expr native_division(Op op, Expr a, Expr b, const Target& target) {
  if (target.cpu) return call(op, {a, b});
  std::vector<Expr> lanes(a->type.lanes);
  for (int place = 0; place < a->type.lanes; ++place) lanes[place] = call(op, {lane(a, place), lane(b, place)});
  return concat(std::move(lanes));
}

Expr divide_any_signs(bool remainder, Expr a, Expr b, const Target& target) {
  const Expr dividend = as_unsigned(call(Op::Abs, {a}));
  const Expr divisor = max(as_unsigned(call(Op::Abs, {b})), 1);
  const Expr down = native_division(Op::NativeDiv, dividend, divisor, target);
  const Expr up = select(equal(down * divisor, dividend), down, down + 1);
  const Expr quotient = cast(a->type.scalar, select((a ^ b) < 0, -up, down));
  return select(equal(b, 0), like(a, 0), remainder ? a - quotient * b : quotient);
}

Expr divide_integers(bool remainder, const Known& a, const Known& b, const Target& target) {
  if (const std::optional<int> shift = exact_log2(b.facts.low); shift && b.facts.low == b.facts.high) {
    return remainder ? a.value & integer(*a.value->pool, a.value->type, b.facts.low - 1) : shift_right(a.value, *shift);
  }
  if (b.facts.low < 0) return divide_any_signs(remainder, a.value, b.value, target);

  // The floor of a negative quotient is ~(~a / b).
  const Expr flip = a.facts.low < 0 ? shift_right(a.value, width_of(a.value) - 1) : like(a.value, 0);
  const Expr divisor = b.facts.low > 0 ? b.value : max(b.value, 1);
  const Expr result =
      native_division(remainder ? Op::NativeRem : Op::NativeDiv, a.value ^ flip, divisor, target) ^ flip;
  if (remainder) return result + (divisor & flip);
  return b.facts.low > 0 ? result : select(equal(b.value, 0), like(result, 0), result);
}

/// lavapipe 22 rounds an `f64` wrongly at halves, and not at all beyond 2^24, so no driver is asked to.
Expr round_to_whole(Op op, Expr x, const Target& target) {
  if (width_of(x) < 64 || !target.int64) return call(op, {x});
  const maths::Reals reals(x, target);
  const Expr size = maths::magnitude(x);
  const Expr nearest_size = reals.from_integer(reals.bits(size + 0x1p52) - reals.bits(0x1p52));
  Expr whole =
      reals.flip_sign(op == Op::Trunc ? nearest_size - reals.pick(nearest_size > size, 1, 0) : nearest_size, x);
  if (op == Op::Floor) whole = select(whole > x, whole - 1, whole);
  if (op == Op::Ceil) whole = select(whole < x, whole + 1, whole);
  return select(size < 0x1p52, whole, x);
}

Expr shift(bool left, const Known& shifted, const Known& count) {
  const Op native = left ? Op::NativeShiftLeft : Op::NativeShiftRight;
  const Expr value = shifted.value;
  const ScalarType type = value->type.scalar;
  const int last = width_of(value) - 1;
  if (count.facts.within(0, last)) return call(native, {value, cast(type, count.value)});
  // As an unsigned number, a negative count is too large.
  const Expr distance = count.facts.low < 0 ? as_unsigned(count.value) : count.value;
  if (!left && is_signed(type)) return call(native, {value, cast(type, min(distance, last))});
  return select(distance <= last, call(native, {value, cast(type, count.value) & last}), like(value, 0));
}

Expr count_bits(Op op, Expr value) {
  const int width = width_of(value);
  const Expr low = cast(ScalarType::U32, as_unsigned(value));
  const Expr count = call(op, {low});
  if (width < 32) return op == Op::Clz ? count - (32 - width) : count;
  const Expr high = cast(ScalarType::U32, shift_right(value, 32));
  if (op == Op::Popcount) return count + call(op, {high});
  return select(equal(high, 0), count + 32, call(op, {high}));
}

/// NVIDIA's Vulkan driver would count in 8 or 16 bits, and extend the sign first. One more bit keeps it to 32.
Expr count_few_bits(Expr value) { return call(Op::Popcount, {value | 0x10000}) - 1; }

Expr sign(Expr value) {
  if (!is_float(value->type.scalar)) return min(is_signed(value->type.scalar) ? max(value, -1) : value, 1);
  return select(value > 0, like(value, 1), select(value < 0, like(value, -1), value));
}

/// NaN wins. Each comparison is false for a NaN, and so keeps the operand that may be one.
Expr extreme(bool largest, Expr a, Expr b, const Target& target) {
  const auto beats = [&](Expr first, Expr second) { return largest ? first > second : first < second; };
  const bool is_bound = b->op == Op::Constant && !std::isnan(float_value(b->type.scalar, b->bits));
  if (is_bound) return select(beats(b, a), b, a);
  // The inner choice is one instruction of a CPU; a GPU's comparison takes the `or` for nothing.
  if (target.cpu) return select(is_nan(a), a, select(beats(a, b), a, b));
  return select(either(beats(a, b), is_nan(a)), a, b);
}

Expr saturate_to_integer(ScalarType type, Expr real) {
  const int precision = width_of(real) == 64 ? 53 : 24;
  const int value_bits = bit_width(type) - (is_signed(type) ? 1 : 0);
  const double beyond = std::ldexp(1, value_bits);
  const double last = beyond - std::ldexp(1, std::max(value_bits - precision, 0));
  const Expr bounded =
      binary(Op::NativeMin, binary(Op::NativeMax, real, static_cast<double>(lowest_value(type))), last);
  const Type whole = real->type.with_scalar(bit_width(type) < 32 ? ScalarType::I32 : type);
  Expr result = fold(*real->pool, {Op::NativeFloatToInt, whole, {bounded}});
  if (value_bits > precision) {
    result = select(real >= beyond, integer(*real->pool, result->type, highest_value(type)), result);
  }
  return cast(type, select(is_nan(real), like(result, 0), result));
}

/// `f32(u32(x))` of a narrower signed `x`, which NVIDIA's Vulkan gets wrong, without the unsigned step. Otherwise null.
Expr from_wrapped_integer(ScalarType type, Expr value) {
  if (value->op != Op::Cast || !is_unsigned(value->type.scalar) || bit_width(type) < 32) return {};
  Expr source = value->operands[0];
  const auto is_widened = [](Expr wide) {
    return wide->op == Op::Cast && is_signed(wide->operands[0]->type.scalar) &&
           width_of(wide->operands[0]) < width_of(wide);
  };
  if (is_signed(source->type.scalar) && is_widened(source)) source = source->operands[0];
  if (!is_signed(source->type.scalar) || width_of(source) >= width_of(value) || source->facts.low >= 0) return {};
  const Expr real = cast(type, source);
  return select(source < 0, real + std::ldexp(1, width_of(value)), real);
}

/// Clears the bits of `dropped`, and sets the next one if any was set. A later rounding, of at least two more bits,
/// then goes the way that it would have gone at first.
Expr with_sticky_bit(Expr bits, const Operand& dropped) {
  const Expr mask = dropped.beside(bits);
  const Expr sticky = (bits & mask) + mask;
  return (bits | sticky) & ~mask;
}

/// A value that `f32` holds exactly, and that rounds to the 16-bit `type` as `source` does. Null if `source` is one.
Expr rounded_to_odd(ScalarType type, const Known& source) {
  if (!is_float(type) || bit_width(type) != 16) return {};
  const Expr value = source.value;
  constexpr int kKeptBits = 14;  // Few enough for an `f32` subnormal, where `bf16` has any.
  if (value->type.scalar == ScalarType::F64) {
    const Expr bits = bitcast(value->type.with_scalar(ScalarType::U64), value);
    return bitcast(value->type, with_sticky_bit(bits, (std::uint64_t{1} << (53 - kKeptBits)) - 1));
  }
  // An integer that `f32` must round is past the range of `f16`.
  if (type != ScalarType::BF16 || !is_integer(value->type.scalar) || source.facts.within(-(1 << 24), 1 << 24))
    return {};
  const int width = width_of(value);
  const Expr size = as_unsigned(call(Op::Abs, {value}));
  const Expr zeros = width == 32 ? call(Op::Clz, {size}) : count_bits(Op::Clz, size);
  const Expr count = cast(size->type.scalar, width - kKeptBits - min(zeros, width - kKeptBits));
  const Expr kept = with_sticky_bit(size, call(Op::NativeShiftLeft, {like(size, 1), count}) - 1);
  const Expr real = cast(ScalarType::F32, kept);
  return select(value < 0, -real, real);
}

/// Null for an operation that is legal as it is.
Expr lower(Expr node, const std::vector<Expr>& operands, const Target& target) {
  if (operands.empty()) return {};
  const Op op = node->op;
  const ScalarType type = node->type.scalar;
  const Known a = {operands.front(), node->operands.front()->facts};
  const Known b = {operands.back(), node->operands.back()->facts};
  switch (op) {
    case Op::FloorDiv:
    case Op::Mod: return is_integer(type) ? divide_integers(op == Op::Mod, a, b, target) : Expr();
    case Op::NativeDiv:
    case Op::NativeRem: return native_division(op, a.value, b.value, target);
    case Op::ShiftLeft:
    case Op::ShiftRight: return shift(op == Op::ShiftLeft, a, b);
    case Op::Popcount:
      if (target.faults.has(DriverFault::NarrowBitCounts) && bit_width(type) == 32 && a.facts.within(0, 0xffff))
        return count_few_bits(a.value);
      [[fallthrough]];
    case Op::Clz: return bit_width(type) == 32 ? Expr() : cast(type, count_bits(op, a.value));
    case Op::Round:
    case Op::Floor:
    case Op::Ceil:
    case Op::Trunc: return round_to_whole(op, a.value, target);
    case Op::Sign: return sign(a.value);
    case Op::IsFinite: return is_finite(a.value);
    case Op::Min:
    case Op::Max:
      if (!is_float(type) || (type == ScalarType::F32 && target.nan_keeping_min_max)) return {};
      return extreme(op == Op::Max, a.value, b.value, target);
    case Op::Cast:
      if (const Expr odd = rounded_to_odd(type, a)) return cast(type, cast(ScalarType::F32, odd));
      if (is_float(type) && !target.cpu) return from_wrapped_integer(type, a.value);
      return is_integer(type) && is_float(a.value->type.scalar) ? saturate_to_integer(type, widened(a.value)) : Expr();
    default: return {};
  }
}

}  // namespace

void lower_arithmetic(Module& module, const Target& target) {
  for (Kernel& kernel : module.kernels) {
    rewrite_nodes(kernel.body, [&](Expr node, std::vector<Expr> operands) {
      const Expr lowered = lower(node, operands, target);
      return lowered ? lowered : rebuild(node, std::move(operands));
    });
  }
}

}  // namespace lanecast::ir
