#include "ir/passes/emulate/word_pair.h"

#include "ir/passes/emulate/words.h"

namespace lanecast::ir::word_pair {
namespace {

constexpr double kWordRange = 0x1p32;

Expr sign_fill(Expr word) { return cast(kWord, cast(ScalarType::I32, word) >> 31); }
Expr count_of(Expr condition, Expr model) {
  return call(Op::Select, {condition, typed_as(model, 1), typed_as(model, 0)});
}

Pair half_words(Expr word) { return {word & 0xffff, word >> 16}; }

Expr unsigned_to_f32(Pair a) {
  // The top 32 bits, and a last one that says whether any below them is set, round as the whole does.
  const Expr dropped = 32 - call(Op::Clz, {a.high});
  const Expr kept = shift_right(a, dropped, false).low;
  const Expr sticky = count_of(not_equal(a.low << (32 - dropped), 0), kept);
  const Expr scale = bitcast(kept->type.with_scalar(ScalarType::F32), (dropped + 127) << 23);
  return cast(ScalarType::F32, kept | sticky) * scale;
}

Expr float_to_word(Expr value) {
  return fold(*value->pool, {Op::NativeFloatToInt, value->type.with_scalar(kWord), {value}});
}

}  // namespace

Pair extend(Expr value) {
  const Expr low = cast(kWord, value);
  return {low, value->facts.low < 0 ? sign_fill(low) : typed_as(low, 0)};
}

Pair split(Expr value) {
  const Expr high = binary(Op::NativeShiftRight, cast(ScalarType::U64, value), 32);
  return {cast(kWord, value), cast(kWord, high)};
}

Expr join(Pair a) {
  const Expr high = binary(Op::NativeShiftLeft, cast(ScalarType::U64, a.high), 32);
  return high | cast(ScalarType::U64, a.low);
}

Pair choose(Expr condition, Pair if_true, Pair if_false) {
  return {select(condition, if_true.low, if_false.low), select(condition, if_true.high, if_false.high)};
}

Expr is_negative(Pair a) { return cast(ScalarType::I32, a.high) < 0; }

Expr equal(Pair a, Pair b) { return call(Op::LogicalAnd, {ir::equal(a.low, b.low), ir::equal(a.high, b.high)}); }

Expr less(Pair a, Pair b, bool is_signed) {
  const ScalarType type = is_signed ? ScalarType::I32 : kWord;
  const Expr by_high = call(Op::Less, {cast(type, a.high), cast(type, b.high)});
  return either(by_high, call(Op::LogicalAnd, {ir::equal(a.high, b.high), a.low < b.low}));
}

Pair add(Pair a, Pair b) {
  const Expr low = a.low + b.low;
  const Expr carry = count_of(low < a.low, low);
  return {low, a.high + b.high + carry};
}

Pair subtract(Pair a, Pair b) {
  const Expr borrow = count_of(a.low < b.low, a.low);
  return {a.low - b.low, a.high - b.high - borrow};
}

Pair negate(Pair a) { return subtract(extend(typed_as(a.low, 0)), a); }

Expr product_high(Expr a, Expr b, Pair (*halves)(Expr)) {
  const Pair x = halves(a);
  const Pair y = halves(b);
  const Expr lowest = halves(x.low * y.low).high;
  const Pair first = halves(x.high * y.low + lowest);
  const Pair second = halves(x.low * y.high + first.low);
  const Expr partial = x.high * y.high + first.high;
  return partial + second.high;
}

Pair multiply(Pair a, Pair b) {
  const Expr crossed = call(Op::Add, {a.low * b.high, a.high * b.low});
  return {a.low * b.low, product_high(a.low, b.low, half_words) + crossed};
}

// A shift by 32 or more gives 0, and so does one by a count that has wrapped below 0.
Pair shift_left(Pair a, Expr count) {
  const Expr within = call(Op::BitOr, {a.high << count, a.low >> (32 - count)});
  return {a.low << count, within | (a.low << (count - 32))};
}

Pair shift_right(Pair a, Expr count, bool is_signed) {
  const Expr high = cast(is_signed ? ScalarType::I32 : kWord, a.high);
  const Expr near = call(Op::BitOr, {a.low >> count, a.high << (32 - count)});
  const Expr far = cast(kWord, high >> (count - 32));
  return {select(count < 32, near, far), cast(kWord, high >> count)};
}

Expr to_float(Pair a, bool is_signed, ScalarType type) {
  if (type == ScalarType::F64) {
    const Expr high = cast(ScalarType::F64, cast(is_signed ? ScalarType::I32 : kWord, a.high)) * kWordRange;
    return high + cast(ScalarType::F64, a.low);
  }
  if (!is_signed) return unsigned_to_f32(a);
  const Expr negative = is_negative(a);
  const Expr magnitude = unsigned_to_f32(choose(negative, negate(a), a));
  return select(negative, -magnitude, magnitude);
}

Pair from_float(Expr value) {
  const Expr magnitude = call(Op::Abs, {value});
  const Expr high = call(Op::Floor, {magnitude * (1 / kWordRange)});
  const Pair whole = {float_to_word(magnitude - high * kWordRange), float_to_word(high)};
  const Expr negative = value < 0;
  return choose(negative, negate(whole), whole);
}

}  // namespace lanecast::ir::word_pair
