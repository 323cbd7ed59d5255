#pragma once

// Brings each step's operands to a slot of shared memory while earlier steps are being computed.

#include <functional>

#include "schedule/emit/product/cells.h"

namespace lanecast::schedule {

struct Request {
  ir::Expr step;  ///< It may lie past the end.
  ir::Expr slot;
  ir::Expr is_wanted;
  bool is_first = false;
};

/// Starts loads, and gives what puts their values in the slot. Background copies need nothing more.
using PendingStores = std::function<void()>;
using Fetch = std::function<PendingStores(const Request&)>;

/// Null if they all are.
PendingStores in_turn(std::vector<PendingStores> all);

/// Each step calls `arrive`, `prefetch` and `leave` in turn, but the last needs only the first of them.
class Pipeline {
 public:
  Pipeline(Lowering& lowering, PipelineShape shape, ir::Expr first, ir::Expr end, Fetch fetch);

  /// Waits for the step's operands, and gives their slot.
  ir::Expr arrive(ir::Expr step);
  void prefetch(ir::Expr step);
  void leave();
  /// After the last step.
  void drain();

 private:
  int distance() const { return shape_.in_background ? shape_.slots - 1 - shape_.lag : 1; }
  ir::Expr slot_of(ir::Expr step) const;
  void request(ir::Expr step, bool is_first);
  void await(int running);

  Lowering& lowering_;
  PipelineShape shape_;
  ir::Expr first_;
  ir::Expr end_;
  Fetch fetch_;
  PendingStores pending_;
};

}  // namespace lanecast::schedule
