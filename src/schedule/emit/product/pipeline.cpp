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

std::vector<OperandSource> in_order(std::initializer_list<std::span<const OperandSource>> lists) {
  std::vector<OperandSource> all;
  for (const std::span<const OperandSource> list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

Pipeline::Pipeline(Lowering& lowering, PipelineShape shape, std::span<const OperandSource> sources)
    : lowering_(lowering),
      shape_(shape),
      signals_(Signals::start(lowering, sources, shape.slots)),
      has_only_boxes_(signals_ && std::ranges::all_of(sources, [](const auto& next) { return next.box.has_value(); })) {
}

void Pipeline::resume(ir::Expr first, ir::Expr end, Fetch fetch) {
  first_ = first;
  end_ = end;
  fetch_ = std::move(fetch);
}

void Pipeline::start(ir::Expr first, ir::Expr end, Fetch fetch) {
  resume(first, end, std::move(fetch));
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
    const ir::Expr slot = is_first ? number(lowering_, 0) : slot_of(step);
    if (signals_) {
      lowering_.code().when(is_wanted, [&] {
        const Lowering::Scope inner(lowering_);
        fetch_({step, slot, ir::boolean(lowering_.launch().pool(), true), is_first, &*signals_});
        signals_->commit(slot);
      });
    }
    pending_ = fetch_({step, slot, is_wanted, is_first});
  }
  if (shape_.in_background && !has_only_boxes_) lowering_.code().add({ir::MatrixStmt{ir::MatrixOp::CommitCopies}});
}

void Pipeline::await(int running) {
  if (!shape_.in_background || has_only_boxes_) return;
  lowering_.code().add({ir::MatrixStmt{.op = ir::MatrixOp::AwaitCopies, .operands = {number(lowering_, running)}}});
}

ir::Expr Pipeline::arrive(ir::Expr step) {
  await(distance() - 1);
  if (signals_) signals_->await(slot_of(step));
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
