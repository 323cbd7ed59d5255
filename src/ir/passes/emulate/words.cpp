#include "ir/passes/emulate/words.h"
#include "support/driver_faults.h"

#include <algorithm>
#include <bit>
#include <vector>

namespace lanecast::ir {
namespace {

int per_word(ScalarType type) { return 32 / bit_width(type); }

/// How many 64-bit lanes from `first` on make a vector of words.
int lanes_at_once(Type type, int first) {
  return static_cast<int>(std::bit_floor(std::min(8U, 0U + type.lanes - first)));
}

}  // namespace

bool is_widened(const Target& target, ScalarType type) {
  return is_narrow(type) && (!has_integer(target, type) || target.faults.has(DriverFault::NarrowArithmetic));
}

Expr pack_lanes(Expr value, int width) {
  const Expr naturals = bit_width(value->type.scalar) == width ? cast(kWord, cast(unsigned_type(width), value))
                                                               : cast(kWord, value) & ((1 << width) - 1);
  std::vector<Expr> words;
  for (int place = 0; place < value->type.lanes; ++place) {
    const Expr bits = lane(naturals, place) << place * width % 32;
    if (place * width % 32 == 0) {
      words.push_back(bits);
    } else {
      words.back() = words.back() | bits;
    }
  }
  return concat(words);
}

Expr unpack_lanes(Expr words, int width, int lanes) {
  std::vector<Expr> shifted(lanes);
  for (int place = 0; place < lanes; ++place) shifted[place] = lane(words, place * width / 32) >> place * width % 32;
  return concat(shifted);
}

Access advanced(Access access, int offset) {
  if (offset == 0) return access;
  if (is_narrow(access.index->type.scalar)) access.index = cast(ScalarType::I32, access.index);
  access.index = access.index + offset;
  return access;
}

bool fills_words(Expr index, Type type) {
  if (bit_width(type.scalar) >= 32) return true;
  const int count = per_word(type.scalar);
  return type.lanes % count == 0 && index->facts.zero_bits >= count / 2;
}

bool is_wide_access(Expr index, Type type) {
  const int bytes = byte_width(type.scalar);
  return bytes * type.lanes % 8 == 0 && bytes << std::min(index->facts.zero_bits, 3) >= 8;
}

WordAccess::WordAccess(Writer& writer, const Target& target, const Access& access, Expr first_word)
    : writer_(writer), target_(target), access_(access), first_word_(first_word) {
  const ScalarType type = access.index->type.scalar;
  if (is_narrow(type)) access_.index = cast(ScalarType::I32, access.index);
  if (!has_integer(target, access_.index->type.scalar)) access_.index = cast(kWord, access.index);
}

Access WordAccess::at_word(Expr index) const {
  return {access_.buffer, first_word_ ? cast(kWord, index) + first_word_ : index, access_.predicate};
}

Access WordAccess::word(ScalarType type, int offset) const {
  if (size_of(type) == size_of(access_.buffer->element)) return at_word(access_.index + offset);
  Expr index = access_.index;
  if (bit_width(index->type.scalar) == 32 && index->facts.high * 2 + 32 > highest_value(index->type.scalar)) {
    index = cast(target_.int64 ? ScalarType::I64 : kWord, index);
  }
  return at_word(index * 2 + offset);
}

Expr WordAccess::shift_of(int lane, ScalarType type) const {
  return cast(kWord, (access_.index + lane) % per_word(type)) * bit_width(type);
}

Access WordAccess::holder_of(int lane, ScalarType type) const {
  return at_word((access_.index + lane) / per_word(type));
}

Expr WordAccess::load(Type type) const {
  if (size_of(type.scalar) == size_of(access_.buffer->element))
    return bitcast(type, writer_.load(word(type.scalar, 0), type.lanes));
  std::vector<Expr> pieces;
  if (!is_narrow(type.scalar)) {
    for (int first = 0, lanes = 0; first < type.lanes; first += lanes) {
      lanes = lanes_at_once(type, first);
      pieces.push_back(bitcast(type.with_lanes(lanes), writer_.load(word(type.scalar, 2 * first), 2 * lanes)));
    }
    return concat(pieces);
  }
  if (fills_words(access_.index, type)) {
    return bitcast(type, writer_.load(holder_of(0, type.scalar), type.lanes / per_word(type.scalar)));
  }
  for (int lane = 0; lane < type.lanes; ++lane) {
    const Expr holder = writer_.load(holder_of(lane, type.scalar), 1);
    pieces.push_back(holder >> shift_of(lane, type.scalar));
  }
  return cast(type.scalar, concat(pieces));
}

void WordAccess::store(Expr value) const {
  const Type type = value->type;
  const ScalarType unit = access_.buffer->element;
  if (size_of(type.scalar) == size_of(unit))
    return writer_.store(word(type.scalar, 0), bitcast(type.with_scalar(unit), value));
  if (!is_narrow(type.scalar)) {
    for (int first = 0, lanes = 0; first < type.lanes; first += lanes) {
      lanes = lanes_at_once(type, first);
      writer_.store(word(type.scalar, 2 * first), bitcast({kWord, 2 * lanes}, slice(value, first, lanes)));
    }
    return;
  }
  if (fills_words(access_.index, type)) {
    return writer_.store(holder_of(0, type.scalar), bitcast({kWord, type.lanes / per_word(type.scalar)}, value));
  }
  // An atomic `and` and then an `or` would mix the values of two threads that store to one element.
  const ScalarType natural = unsigned_type(bit_width(type.scalar));
  const Expr ones = integer(writer_.pool(), {kWord}, highest_value(natural));
  for (int place = 0; place < type.lanes; ++place) {
    const Expr shift = shift_of(place, type.scalar);
    const Expr bits = writer_.let("bits", cast(kWord, cast(natural, lane(value, place))) << shift);
    const Expr kept = writer_.let("kept", ~(ones << shift));
    update_atomically(writer_, holder_of(place, type.scalar), [&](Expr old) { return (old & kept) | bits; });
  }
}

Expr update_atomically(Writer& writer, const Access& at, const std::function<Expr(Expr)>& change) {
  Pool& pool = writer.pool();
  const Type type = {at.buffer->element};
  const Access target = {at.buffer, writer.let("place", at.index), boolean(pool, true)};
  // A wrong first guess costs one round, which reads the value as a plain load could not without a race.
  const Expr seen = writer.var("seen", integer(pool, type, 0));
  const Expr again = writer.var("again", at.predicate);
  writer.loop_while(again, [&] {
    const Variable* found = pool.variable("found", type);
    writer.add({Atomic{AtomicOp::CompareExchange, target, change(seen), seen, found}});
    writer.assign(again, not_equal(use(pool, found), seen));
    writer.assign(seen, use(pool, found));
  });
  return seen;
}

}  // namespace lanecast::ir
