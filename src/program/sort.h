#pragma once

// Sorting and selection of any length, written as maps, scans, scatters and sorts of tiles. A tile is a row of distinct
// unsigned words whose length is a power of two. None of it needs a promise of forward progress.

#include "program/formula.h"

namespace lanecast::frontend {

/// An unsigned integer of the value's width that orders as `sort` does.
Formula sort_key(Formula value);

/// A matrix with each row in order, and the places that its values came from. Equal values keep their order.
struct SortedRows {
  Array values;
  Array places;
};

SortedRows sort_rows(Array values, std::int64_t tile_bytes);

/// The first `count` columns of those places, with one pass over the keys. Those past a row's length are no place of
/// it.
Array order_least(Array keys, std::int64_t count, std::int64_t tile_bytes);

}  // namespace lanecast::frontend
