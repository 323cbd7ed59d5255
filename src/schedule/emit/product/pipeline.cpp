#include "schedule/emit/product/pipeline.h"

#include <utility>

namespace lanecast::schedule {

PendingStores in_turn(std::vector<PendingStores> all) {
  std::erase(all, nullptr);
  if (all.empty()) return {};
  return [all = std::move(all)] {
    for (const PendingStores& pending : all) pending();
  };
}

Pipeline::Pipeline(Lowering& lowering, PipelineShape shape, ir::Expr first, ir::Expr end, Fetch fetch)
    : lowering_(lowering), shape_(shape), first_(first), end_(end), fetch_(std::move(fetch)) {
  // An earlier pipeline's last step may still be reading.
  lowering_.code().barrier();
  for (int ahead = 0; ahead < distance(); ++ahead) {
    request(first + ahead, ahead == 0);
    if (pending_) std::exchange(pending_, {})();
  }
}

ir::Expr Pipeline::slot_of(ir::Expr step) const {
  ir::Writer& code = lowering_.code();
  return code.let("slot", code.let("done", step - first_, ir::Facts{0, INT32_MAX, 0}) % shape_.slots);
}

void Pipeline::request(ir::Expr step, bool is_first) {
  const Lowering::Scope scope(lowering_);
  const ir::Expr is_wanted = is_first ? ir::boolean(lowering_.launch().pool(), true) : step < end_;
  if (!ir::is_false(is_wanted)) {
    pending_ = fetch_({step, is_first ? number(lowering_, 0) : slot_of(step), is_wanted, is_first});
  }
  if (shape_.in_background) lowering_.code().add({ir::MatrixStmt{ir::MatrixOp::CommitCopies}});
}

void Pipeline::await(int running) {
  if (!shape_.in_background) return;
  lowering_.code().add({ir::MatrixStmt{.op = ir::MatrixOp::AwaitCopies, .operands = {number(lowering_, running)}}});
}

ir::Expr Pipeline::arrive(ir::Expr step) {
  await(distance() - 1);
  lowering_.code().barrier();
  return slot_of(step);
}

void Pipeline::prefetch(ir::Expr step) { request(step + distance(), false); }

void Pipeline::leave() {
  if (!pending_) return;
  if (shape_.slots == 1) lowering_.code().barrier();
  std::exchange(pending_, {})();
}

void Pipeline::drain() { await(0); }

}  // namespace lanecast::schedule
