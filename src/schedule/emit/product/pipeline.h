#pragma once

// Brings each step's operands to a slot of shared memory while earlier steps are being computed.

#include <functional>

#include "schedule/emit/product/boxes.h"

namespace lanecast::schedule {

struct Request {
  ir::Expr step;  ///< It may lie past the end.
  ir::Expr slot;
  ir::Expr is_wanted;
  bool is_first = false;
  /// If set, it asks for the operands that come in boxes, and otherwise for the others.
  const Signals* signals = nullptr;
};

/// Starts loads, and gives what puts their values in the slot. Background copies need nothing more.
using PendingStores = std::function<void()>;
using Fetch = std::function<PendingStores(const Request&)>;

/// Null if they all are.
PendingStores in_turn(std::vector<PendingStores> all);

std::vector<OperandSource> in_order(std::initializer_list<std::span<const OperandSource>> lists);

/// Each step calls `arrive`, `prefetch` and `leave` in turn, but the last needs only the first of them.
class Pipeline {
 public:
  /// Comes before any loop or branch in which it is started. It needs `sources` only if some may come in boxes.
  Pipeline(Lowering& lowering, PipelineShape shape, std::span<const OperandSource> sources = {});

  /// Requests the first steps.
  void start(ir::Expr first, ir::Expr end, Fetch fetch);
  /// Takes up steps that were started elsewhere in the code.
  void resume(ir::Expr first, ir::Expr end, Fetch fetch);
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
  std::optional<Signals> signals_;
  bool has_only_boxes_;
  ir::Expr first_;
  ir::Expr end_;
  Fetch fetch_;
  PendingStores pending_;
};

}  // namespace lanecast::schedule
