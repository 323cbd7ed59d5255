#pragma once

// The one loader of operands: it fills a tile in shared memory by copies, or by computing any term.

#include <optional>
#include <string>

#include "schedule/emit/product/pipeline.h"

namespace lanecast::schedule {

constexpr int kInterleavedPairs = kInterleavedColumns / kColumnBlock;

/// How an operand's tiles lie in shared memory. For plain tiles each position of the depth has a line.
struct TileFormat {
  int cells = 0;  ///< Rows or columns.
  int depth = 0;
  int slots = 1;
  /// In each 32 columns, the order that gives a thread's cells eight neighbours. Needs pieces along the depth.
  bool interleaved = false;
  ScalarType element = ScalarType::F32;
  int padding = 0;  ///< After each line. Without any, lines are swizzled.
  /// For a unit: a matrix that reads the tile. Lines then run as the pieces do, and are zeros past the depth's end.
  std::optional<int> matrix = {};

  TileFormat for_unit(const Unit& unit, int reader) const {
    return {cells, depth, slots, interleaved, unit.shape.operand, unit.padding(), reader};
  }
};

class TileLoader {
 public:
  TileLoader(Lowering& lowering, const std::string& name, const OperandSource& source, const TileFormat& format);

  const ir::Buffer* tile() const { return tile_; }
  int lines() const { return lines_; }
  int pitch() const { return pitch_; }
  ir::Expr start_of(ir::Expr slot) const { return slot * (lines_ * pitch_); }

  /// `is_wanted` may be null. Where it is false a unit's tile is zeros.
  PendingStores fetch(ir::Expr first_cell, ir::Expr first_depth, const Request& request, ir::Expr is_wanted) const;

 private:
  struct Piece {
    ir::Expr cell;
    ir::Expr depth;
    ir::Expr offset;
    ir::Expr exists;
  };
  Piece piece_of(int pass) const;
  ir::Expr value_of(ir::Expr is_read) const;
  void copy_boxes(ir::Expr first_cell, ir::Expr first_depth, const Request& request, ir::Expr is_wanted) const;

  Lowering& lowering_;
  const OperandSource& source_;
  TileFormat format_;
  /// A piece's elements go to neighbouring lines.
  bool transposes_;
  int lines_;
  int pitch_;
  Chunks side_;
  Chunks depth_;
  Term value_;
  const ir::Buffer* tile_;
};

}  // namespace lanecast::schedule
