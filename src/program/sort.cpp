// Rows are sorted by their keys' digits, lowest first. Each pass sorts tiles of words that hold a digit above its place
// in the tile, which makes it stable. Where a row fits a tile, a digit is as wide as the word allows.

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

/// A row this short is sorted by formulas, which fuse with their users and shrink to the ranks that are read.
constexpr std::int64_t kTinyRow = 16;
constexpr std::int64_t kTinyRowToSelectFrom = 32;
/// With these, the keys of one digit leave a tile in runs of about a cache line.
constexpr int kRadixBits = 8;
constexpr std::int64_t kRadixTile = 4096;
/// A selection keeps the chunks with the least minima, and sorts their keys: about this many.
constexpr std::int64_t kCandidates = 1024;
/// Rounds of that for a length which is not known, before what is left is sorted.
constexpr int kDynamicRounds = 2;

SizeExpr rows_of(Array matrix) { return matrix.tensor().shape[0]; }
SizeExpr length_of(Array matrix) { return matrix.tensor().shape[1]; }
ScalarType place_type(const SizeExpr& length) { return length.constant().value_or(INT64_MAX) <= INT32_MAX ? I32 : I64; }
int bits_below(std::int64_t count) { return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count - 1))); }

Formula element(Array matrix, const Formulas& at) {
  const ScalarType type = matrix.tensor().type;
  return matrix.at_or(at, number(*matrix.builder, is_half(type) ? F32 : type, 0)).to(type);
}

/// The unsigned `word` of `count` bits of a value's key, from bit `first` on.
Formula digit_of(Formula value, int first, int count, ScalarType word) {
  const Formula key = sort_key(value).to(size_of(value.type()) == 8 ? U64 : U32);
  return ((key >> first) & (std::ldexp(1, count) - 1)).to(word);
}

Formula above(Formula high, int bits, Formula low) { return apply(Op::ShiftLeft, high, bits) ^ low.to(high.type()); }

/// The rows in the order of `from`, which gives a place of its row for each element.
SortedRows gathered(const SortedRows& rows, const std::function<Formula(const Formulas&)>& from) {
  const auto gather = [&](Array matrix) {
    return add_map(*matrix.builder, matrix.tensor().name, matrix.tensor().shape, [&](const Formulas& at) {
      return element(matrix, {at[0], from(at)});
    });
  };
  const Array values = gather(rows.values);
  return {values, gather(rows.places)};
}

/// Batcher's odd-even merge sort.
void sort_formulas(Formulas& words) {
  for (std::size_t run = 1; run < words.size(); run *= 2) {
    for (std::size_t gap = run; gap > 0; gap /= 2) {
      for (std::size_t low = gap % run; low + gap < words.size(); ++low) {
        const std::size_t high = low + gap;
        if ((low - gap % run) / gap % 2 != 0 || low / (2 * run) != high / (2 * run)) continue;
        words[high] = apply(Op::Max, std::exchange(words[low], apply(Op::Min, words[low], words[high])), words[high]);
      }
    }
  }
}

SortedRows sort_tiny_rows(const SortedRows& rows, std::int64_t length, int first, int bits) {
  Builder& builder = *rows.values.builder;
  const int place_bits = bits_below(length);
  return gathered(rows, [&](const Formulas& at) {
    Formulas words;
    while (std::ssize(words) < length) {
      const Formula place = number(builder, I64, static_cast<double>(words.size()));
      const Formula digit = digit_of(rows.values({at[0], place}), first, bits, bits + place_bits <= 32 ? U32 : U64);
      words.push_back(above(digit, place_bits, place));
    }
    sort_formulas(words);
    Formula word = words[0].to(U32);
    for (std::size_t rank = 1; rank < words.size(); ++rank)
      word = where(equal(at[1], static_cast<double>(rank)), words[rank].to(U32), word);
    return (word & (std::ldexp(1, place_bits) - 1)).to(I64);
  });
}

/// A tile takes as many whole rows as it can hold, and their numbers go above the digits.
SortedRows sort_within_tiles(const SortedRows& rows, std::int64_t tile, int first, int bits) {
  Builder& builder = *rows.values.builder;
  const SizeExpr length = SizeExpr::make(SizeOp::Max, {length_of(rows.values), 1});
  const SizeExpr together = SizeExpr::make(SizeOp::Max, {SizeExpr::make(SizeOp::Div, {tile, length}), 1});
  const int place_bits = bits_below(tile);
  const int row_bits = length.constant() ? 1 : place_bits;
  const Formula width = size_formula(builder, length);
  const Formula height = size_formula(builder, together);
  const Array order =
      add_map(builder, "order", {ceil_div(rows_of(rows.values), together), tile}, [&](const Formulas& at) {
        const ScalarType type = row_bits + bits + place_bits <= 32 ? U32 : U64;
        const Formula row = floor_div(at[1], width);
        const Formula value = element(rows.values, {at[0] * height + row, at[1] % width});
        const Formula digit = where(less(row, height), digit_of(value, first, bits, type), number(builder, type, 0));
        const Formula word = scan(Reduction::Sort, at[1], above(above(row.to(type), bits, digit), place_bits, at[1]));
        return (word.to(U32) & static_cast<double>(tile - 1)).to(U16);
      });
  return gathered(rows, [&](const Formulas& at) {
    const Formula start = at[0] % height * width;
    return element(order, {floor_div(at[0], height), start + at[1]}).to(I64) - start;
  });
}

/// One pass of a radix sort. Each digit's keys go, tile by tile, behind all those of lower digits.
SortedRows sort_across_tiles(const SortedRows& rows, std::int64_t tile, int first) {
  Builder& builder = *rows.values.builder;
  const std::vector<SizeExpr> shape = rows.values.tensor().shape;
  const SizeExpr tiles = ceil_div(shape[1], tile);
  const std::vector<SizeExpr> tiled = {shape[0], tiles, tile};
  const int place_bits = bits_below(tile);
  constexpr std::int64_t kDigits = std::int64_t{1} << kRadixBits;
  const Formula length = size_formula(builder, shape[1]);
  const auto place_of = [&](const Formulas& at, Formula in_tile) {
    return at[1] * static_cast<double>(tile) + in_tile;
  };

  // What pads the last tile goes last, and so past the row's end.
  const Array words = add_map(builder, "digit", tiled, [&](const Formulas& at) {
    const Formula digit = digit_of(element(rows.values, {at[0], place_of(at, at[2])}), first, kRadixBits, U32);
    const Formula padded = where(less(place_of(at, at[2]), length), digit, digit.like(kDigits - 1));
    return scan(Reduction::Sort, at[2], above(padded, place_bits, at[2]));
  });
  const Array ends = add_map(builder, "digit_end", {shape[0], tiles, kDigits}, [&](const Formulas& at) {
    Formula end = number(builder, I64, 0);
    const auto advance = [&](double step) {
      const Formula digit = element(words, {at[0], at[1], end + (step - 1)}) >> place_bits;
      end = end + at_most(digit, at[2].to(U32)).to(I64) * step;
    };
    for (int bit = place_bits; bit-- > 0;) advance(std::ldexp(1, bit));
    advance(1);
    return end.to(U16);
  });
  const Formula tile_count = size_formula(builder, tiles);
  const Array totals = add_map(builder, "digit_total", {shape[0], tiles * kDigits}, [&](const Formulas& at) {
    const auto end = [&](double back) {
      return element(ends, {at[0], at[1] % tile_count, floor_div(at[1], tile_count) - back}).to(I32);
    };
    const Formula count = end(0);
    return scan(Reduction::Sum, at[1], (count - end(1)).to(place_type(tiles * tile)));
  });

  const auto move = [&](Array matrix) {
    const Array moved = add_scatter(builder, matrix.tensor().name, shape, std::nullopt, tiled, [&](const Formulas& at) {
      const Formula word = words(at);
      const Formula digit = ((word >> place_bits) & (kDigits - 1)).to(I64);
      const Formula total = element(totals, {at[0], digit * tile_count + at[1]}).to(I64);
      const Formula to = total - element(ends, {at[0], at[1], digit}).to(I64) + at[2];
      const Formula value = element(matrix, {at[0], place_of(at, (word & static_cast<double>(tile - 1)).to(I64))});
      return Store{{at[0], to}, value, both(at_most(0, to), less(to, length))};
    });
    builder.program().tensors[moved.id].covers_all = true;
    return moved;
  };
  const Array values = move(rows.values);
  return {values, move(rows.places)};
}

/// `matrix` with no rows unless `condition` holds.
Array only_if(Array matrix, const SizeExpr& condition) {
  const SizeExpr rows = SizeExpr::make(SizeOp::Select, {condition, rows_of(matrix), 0});
  return add_map(*matrix.builder, matrix.tensor().name, {rows, length_of(matrix)},
                 [&](const Formulas& at) { return element(matrix, at); });
}

SortedRows sort_by_digits(Array values, bool is_short, std::int64_t tile_bytes, std::int64_t tiny_row = kTinyRow) {
  Builder& builder = *values.builder;
  const std::optional<std::int64_t> length = length_of(values).constant();
  const ScalarType type = is_short ? I32 : place_type(length_of(values));
  SortedRows rows = {
      values, add_map(builder, "place", values.tensor().shape, [&](const Formulas& at) { return at[1].to(type); })};
  const int bits = 8 * static_cast<int>(size_of(values.tensor().type));
  const int step = is_short ? std::min(bits, 32) : kRadixBits;
  for (int first = 0; first < bits && length.value_or(2) > 1; first += step) {
    if (!is_short) {
      rows = sort_across_tiles(rows, std::min(tile_bytes / 4, kRadixTile), first);
    } else if (length && *length <= tiny_row) {
      rows = sort_tiny_rows(rows, *length, first, step);
    } else {
      rows = sort_within_tiles(rows, std::int64_t{1} << bits_below(length.value_or(tile_bytes / 8)), first, step);
    }
  }
  return rows;
}

Array select_least(Array keys, std::int64_t count, std::int64_t tile_bytes, int rounds) {
  Builder& builder = *keys.builder;
  const SizeExpr rows = rows_of(keys);
  const SizeExpr length = length_of(keys);
  if (length.constant().value_or(INT64_MAX) <= kTinyRowToSelectFrom)
    return sort_by_digits(keys, true, tile_bytes, kTinyRowToSelectFrom).places;
  if (length.constant() ? *length.constant() <= std::max(kCandidates, 4 * count) : rounds == kDynamicRounds)
    return sort_rows(keys, tile_bytes).places;
  // Fewer than `count` chunks can come before one that holds a wanted key, as each of them holds a key before it.
  const std::int64_t chunk =
      std::clamp<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(kCandidates / count)), 4, 64);
  const Formula last_key = identity_of(builder, Reduction::Min, keys.tensor().type);
  const Array in_chunks = add_map(builder, "key", {rows, ceil_div(length, chunk), chunk}, [&](const Formulas& at) {
    return keys.at_or({at[0], at[1] * chunk + at[2]}, last_key);
  });
  const Array minima = add_map(builder, "least", {rows, ceil_div(length, chunk)}, [&](const Formulas& at) {
    return reduce(Reduction::Min, chunk, builder, [&](Formula offset) { return in_chunks({at[0], at[1], offset}); });
  });
  const Array least = select_least(minima, count, tile_bytes, rounds + 1);
  // A short row has too few chunks. Those that stand in for them lie past its end.
  const Array chosen = add_map(builder, "chunk", {rows, count}, [&](const Formulas& at) {
    return least.at_or(at, at[1]).to(place_type(length + count * chunk));
  });
  // In their own order, so that equal keys keep theirs.
  const Array chunks = sort_rows(chosen, tile_bytes).values;
  const auto place_of = [&](Formula row, Formula candidate) {
    return element(chunks, {row, floor_div(candidate, chunk)}).to(I64) * chunk + candidate % chunk;
  };
  const Array candidates = add_map(builder, "candidate", {rows, count * chunk}, [&](const Formulas& at) {
    return keys.at_or({at[0], place_of(at[0], at[1])}, last_key);
  });
  const Array order = sort_rows(candidates, tile_bytes).places;
  return add_map(builder, "place", {rows, count},
                 [&](const Formulas& at) { return place_of(at[0], element(order, at).to(I64)); });
}

}  // namespace

Formula sort_key(Formula value) {
  const ScalarType type = value.type();
  const int bits = 8 * static_cast<int>(size_of(type));
  const ScalarType key = unsigned_type(bits);
  const ScalarType word = bits == 64 ? U64 : U32;
  const Formula middle = apply(Op::ShiftLeft, number(*value.builder, word, 1), bits - 1);
  if (!is_float(type)) return (is_signed(type) ? value.to(word) + middle : value).to(key);
  const auto raw = [&](Formula real) { return real.bits_as(key).to(word); };
  const Formula size = raw(value) & (middle - 1);
  const Formula number_key = where(less(raw(value), middle), middle + size, middle - size);
  return where(less(raw(value.like(HUGE_VAL)), size), middle + (middle - 1), number_key).to(key);
}

SortedRows sort_rows(Array values, std::int64_t tile_bytes) {
  const SizeExpr is_short = SizeExpr::make(SizeOp::LessEqual, {length_of(values), tile_bytes / 8});
  if (const std::optional<std::int64_t> known = is_short.constant())
    return sort_by_digits(values, *known != 0, tile_bytes);
  const SortedRows within = sort_by_digits(only_if(values, is_short), true, tile_bytes);
  const SortedRows across = sort_by_digits(only_if(values, 1 - is_short), false, tile_bytes);
  const auto either_of = [&](Array a, Array b) {
    return add_map(*values.builder, b.tensor().name, values.tensor().shape, [&](const Formulas& at) {
      const ScalarType type = b.tensor().type;
      return a.at_or(at, element(b, at).to(is_half(type) ? F32 : type)).to(type);
    });
  };
  const Array sorted = either_of(within.values, across.values);
  return {sorted, either_of(within.places, across.places)};
}

Array order_least(Array keys, std::int64_t count, std::int64_t tile_bytes) {
  return select_least(keys, count, tile_bytes, 0);
}

}  // namespace lanecast::frontend
