#pragma once

// Reaches elements of any type in a buffer of `u32`, or of another type as wide as they are. An access's index
// counts the elements, from `first_word` if that is given.

#include <functional>

#include "ir/needs.h"
#include "ir/writer.h"
#include "support/target.h"

namespace lanecast::ir {

constexpr ScalarType kWord = ScalarType::U32;

/// The number in the type of `model`.
inline Expr typed_as(Expr model, std::int64_t number) { return integer(*model->pool, model->type, number); }

inline bool is_word(Type type) { return is_integer(type.scalar) && bit_width(type.scalar) == 32; }
inline bool is_int64(Type type) { return is_integer(type.scalar) && bit_width(type.scalar) == 64; }

/// Whether `type` is narrow, and the target lacks it or cannot be trusted to compute on it.
bool is_widened(const Target& target, ScalarType type);

/// The words that hold the low `width` bits of each lane; the last is filled with zeros.
Expr pack_lanes(Expr value, int width);
/// Lanes of `width` bits, each at the low end of a word whose other bits are unspecified.
Expr unpack_lanes(Expr words, int width, int lanes);

/// The access that starts `offset` elements later.
Access advanced(Access access, int offset);

/// Whether `type` at `index` is whole words.
bool fills_words(Expr index, Type type);
/// Whether `type` at `index` is at least 8 bytes, aligned so that they move together.
bool is_wide_access(Expr index, Type type);

class WordAccess {
 public:
  WordAccess(Writer& writer, const Target& target, const Access& access, Expr first_word = {});

  Expr load(Type type) const;
  void store(Expr value) const;
  /// The word at `offset` in the first element, which has `type`, of 32 bits or more.
  Access word(ScalarType type, int offset) const;

 private:
  Access at_word(Expr index) const;
  /// Where the bits of a narrow element start in its word.
  Expr shift_of(int lane, ScalarType type) const;
  Access holder_of(int lane, ScalarType type) const;

  Writer& writer_;
  const Target& target_;
  Access access_;
  Expr first_word_;
};

/// Atomically replaces an integer by `change` of it, and gives what it was.
Expr update_atomically(Writer& writer, const Access& at, const std::function<Expr(Expr)>& change);

}  // namespace lanecast::ir
