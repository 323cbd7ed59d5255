#include "program/sort.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "program/arithmetic.h"
#include "support/scalar.h"

namespace lanecast::frontend {
namespace {

using enum ScalarType;

/// Up to this length, comparing all pairs costs less than the passes of a radix sort.
constexpr std::int64_t kShortRow = 1024;
/// A pass counts each digit in each block. With as many digits as a block has keys, the counts are as many as the keys.
constexpr int kDigitBits = 6;
constexpr std::int64_t kBlock = std::int64_t{1} << kDigitBits;
/// A selection keeps the chunks with the least minima, and compares all pairs of their keys: about this many.
constexpr std::int64_t kCandidates = 1024;
/// Rounds of that for a length which is not known, before what is left is sorted.
constexpr int kDynamicRounds = 2;

SizeExpr rows_of(Array matrix) { return matrix.tensor().shape[0]; }
SizeExpr length_of(Array matrix) { return matrix.tensor().shape[1]; }
ScalarType place_type(const SizeExpr& length) { return length.constant().value_or(INT64_MAX) <= INT32_MAX ? I32 : I64; }

/// A row's entries, which each have a key and a place of their own.
using Entries = std::function<std::pair<Formula, Formula>(Formula row, Formula entry)>;

/// The places of the `kept` least entries, by counting those before each.
Array order_by_pairs(Builder& builder, const SizeExpr& rows, const SizeExpr& entries, const SizeExpr& kept,
                     const Entries& entry) {
  const Array rank = add_map(builder, "rank", {rows, entries}, [&](const Formulas& at) {
    const auto own = entry(at[0], at[1]);
    return reduce(Reduction::Sum, entries, builder, [&](Formula other) {
      const auto [key, place] = entry(at[0], other);
      return where(less(place, own.second), at_most(key, own.first), less(key, own.first)).to(I32);
    });
  });
  const std::vector<SizeExpr> points = {rows, entries};
  return add_scatter(builder, "order", {rows, kept}, std::nullopt, points, [&](const Formulas& at) {
    const Formula to = rank(at).to(I64);
    return Store{{at[0], to}, entry(at[0], at[1]).second, less(to, size_formula(builder, kept))};
  });
}

/// Where each key goes in a stable sort by one digit.
Array radix_destinations(Array keys, int shift, int bits) {
  Builder& builder = *keys.builder;
  const std::vector<SizeExpr> shape = keys.tensor().shape;
  const SizeExpr blocks = ceil_div(shape[1], kBlock);
  const std::int64_t digits = std::int64_t{1} << bits;
  const Array digit = add_map(builder, "digit", shape, [&](const Formulas& at) {
    return ((keys(at) >> shift) & static_cast<double>(digits - 1)).to(I32);
  });
  const auto bin = [&](const Formulas& at) {
    return Formulas{at[0], digit(at).to(I64) * size_formula(builder, blocks) + floor_div(at[1], kBlock)};
  };
  const Array counts =
      add_scatter(builder, "digit_count", {shape[0], blocks * digits}, Reduction::Sum, shape, [&](const Formulas& at) {
        return Store{bin(at), number(builder, I32, 1)};
      });
  const Array ends = add_map(builder, "digit_end", counts.tensor().shape, [&](const Formulas& at) {
    return scan(Reduction::Sum, at[1], counts(at).to(place_type(shape[1])));
  });
  const Array later = add_map(builder, "later", {shape[0], blocks, kBlock}, [&](const Formulas& at) {
    const auto digit_at = [&](Formula offset) {
      return digit.at_or({at[0], at[1] * kBlock + offset}, number(builder, I32, -1));
    };
    const Formula own = digit_at(at[2]);
    return reduce(Reduction::Sum, kBlock, builder,
                  [&](Formula other) { return (at_most(at[2], other) & equal(digit_at(other), own)).to(I32); });
  });
  return add_map(builder, "destination", shape, [&](const Formulas& at) {
    const Formula end = ends.at_or(bin(at), number(builder, place_type(shape[1]), 0));
    return end - later({at[0], floor_div(at[1], kBlock), at[1] % kBlock}).to(end.type());
  });
}

Array select_least(Array keys, int bits, std::int64_t count, int rounds) {
  Builder& builder = *keys.builder;
  const SizeExpr rows = rows_of(keys);
  const SizeExpr length = length_of(keys);
  if (length.constant() ? *length.constant() <= std::max(kCandidates, count) : rounds == kDynamicRounds)
    return order_rows(keys, bits);
  // Fewer than `count` chunks can come before one that holds a wanted key, as each of them holds a key before it.
  const std::int64_t chunk =
      std::clamp<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(kCandidates / count)), 4, 64);
  const Formula last_key = identity_of(builder, Reduction::Min, keys.tensor().type);
  const Array minima = add_map(builder, "least", {rows, ceil_div(length, chunk)}, [&](const Formulas& at) {
    return reduce(Reduction::Min, chunk, builder, [&](Formula offset) {
      return keys.at_or({at[0], at[1] * chunk + offset}, last_key);
    });
  });
  const Array chunks = select_least(minima, bits, count, rounds + 1);
  const Array places = add_map(builder, "candidate", {rows, count * chunk}, [&](const Formulas& at) {
    // A short row has too few chunks. Those that stand in for them lie past its end.
    const Formula turn = floor_div(at[1], chunk);
    const Formula first = chunks.at_or({at[0], turn}, turn) * chunk;
    return (first + at[1] % chunk).to(place_type(length + count * chunk));
  });
  const Array candidates = add_map(builder, "candidate_key", places.tensor().shape, [&](const Formulas& at) {
    return keys.at_or({at[0], places(at).to(I64)}, last_key);
  });
  return order_by_pairs(builder, rows, count * chunk, count, [&](Formula row, Formula entry) {
    const Formula key = candidates({row, entry});
    return std::pair(key, places({row, entry}));
  });
}

}  // namespace

SortKey sort_key(Formula value) {
  if (value.node().op == Op::Cast && is_widening(value.operand(0).type(), value.type()))
    return sort_key(value.operand(0));
  const ScalarType type = value.type();
  if (type == Bool) return {value.to(U32), 1};
  const int bits = bit_width(type);
  const ScalarType word = bits == 64 ? U64 : U32;
  const Formula middle = apply(Op::ShiftLeft, number(*value.builder, word, 1), bits - 1);
  if (!is_float(type)) return {is_signed(type) ? value.to(word) + middle : value.to(word), bits};
  const auto raw = [&](Formula real) { return real.bits_as(unsigned_type(bits)).to(word); };
  const Formula size = raw(value) & (middle - 1);
  const Formula number_key = where(less(raw(value), middle), middle + size, middle - size);
  return {where(less(raw(value.like(HUGE_VAL)), size), middle + (middle - 1), number_key), bits};
}

Array order_rows(Array keys, int bits) {
  Builder& builder = *keys.builder;
  const std::vector<SizeExpr> shape = keys.tensor().shape;
  const ScalarType type = place_type(shape[1]);
  if (shape[1].constant().value_or(INT64_MAX) <= kShortRow) {
    return order_by_pairs(builder, shape[0], shape[1], shape[1], [&](Formula row, Formula entry) {
      const Formula key = keys({row, entry});
      return std::pair(key, entry.to(type));
    });
  }
  Array order = add_map(builder, "order", shape, [&](const Formulas& at) { return at[1].to(type); });
  for (int shift = 0; shift < bits; shift += kDigitBits) {
    const Array destinations = radix_destinations(keys, shift, std::min(kDigitBits, bits - shift));
    for (Array* moved : {&order, &keys}) {
      *moved = add_scatter(builder, moved->tensor().name, shape, std::nullopt, shape, [&](const Formulas& at) {
        return Store{{at[0], destinations(at).to(I64)}, (*moved)(at)};
      });
    }
  }
  return order;
}

Array order_least(Array keys, int bits, std::int64_t count) { return select_least(keys, bits, count, 0); }

}  // namespace lanecast::frontend
