#pragma once

// What a softmax's mask says of whole tiles, where it compares the key with a linear formula of the row.

#include "schedule/contraction/cells.h"

namespace lanecast::schedule::contraction {

/// The mask holds only for keys from `first` up to `end`, which are terms of the batch and of one row axis.
struct KeyRange {
  std::vector<Term> firsts;
  std::vector<Term> ends;
  bool is_whole = true;  ///< It holds for all of those.
};

KeyRange key_range_of(Terms& terms, Term mask, const Span& rows, Term key);

struct TileKeys {
  ir::Expr first_of_any;  ///< Of the rows of a tile.
  ir::Expr end_of_any;
  ir::Expr first_of_all;
  ir::Expr end_of_all;
};

TileKeys keys_of_tile(Lowering& lowering, const KeyRange& range, const Span& rows, ir::Expr first_row, int count,
                      Term keys);

}  // namespace lanecast::schedule::contraction
