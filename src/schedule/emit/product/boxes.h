// Operands that are copied in boxes.

#pragma once

#include "schedule/choose/tile_plan.h"
#include "schedule/emit/lowering.h"

namespace lanecast::schedule {

/// For each slot of a kernel's pipelines, the signal that its boxes have arrived.
class Signals {
 public:
  /// Null if none of the sources has boxes. A barrier must follow.
  static std::optional<Signals> start(Lowering& lowering, std::span<const OperandSource> sources, int slots);

  /// Starts the copy of one panel to element `to` of `tile`. Where `is_read` is false it is zeros.
  void copy(const OperandSource& source, const ir::Buffer* tile, ir::Expr to, ir::Expr slot, ir::Expr place,
            ir::Expr line, ir::Expr is_read) const;
  void commit(ir::Expr slot) const;
  /// Once for each `commit`.
  void await(ir::Expr slot) const;

 private:
  Signals(Lowering& lowering, int slots);

  Lowering* lowering_;
  const ir::Buffer* signals_;
  ir::Expr parities_;  ///< A bit for each slot.
};

}  // namespace lanecast::schedule
