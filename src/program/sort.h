#pragma once

// Sorting and selection, written as maps, reductions, scans and scatters. None needs a promise of forward progress.

#include "program/formula.h"

namespace lanecast::frontend {

/// An unsigned integer that orders as `sort` does, and how many of its low bits matter.
struct SortKey {
  Formula value;
  int bits = 0;
};

SortKey sort_key(Formula value);

/// For a matrix of keys, the places that put each row in order. Equal keys keep their order.
Array order_rows(Array keys, int bits);

/// The first `count` columns of that, with one pass over the keys. Those past a row's length hold no place of it.
Array order_least(Array keys, int bits, std::int64_t count);

}  // namespace lanecast::frontend
