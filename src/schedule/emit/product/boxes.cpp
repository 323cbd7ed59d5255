#include "schedule/emit/product/boxes.h"

#include "schedule/emit/emit.h"
#include "schedule/emit/product/cells.h"

namespace lanecast::schedule {
namespace {

ir::Expr pieces_in(Lowering& lowering, const OperandSource& source, Term elements) {
  return lowering.value_as(ScalarType::I32, lowering.terms().floor_div(elements, source.lanes));
}

}  // namespace

void emit(Lowering& lowering, const MapsLaunch& launch) {
  for (const OperandSource& source : launch.sources) {
    const Box& box = *source.box;
    lowering.code().add({ir::MatrixStmt{
        .op = ir::MatrixOp::Describe,
        .buffers = {lowering.launch().destination(box.maps), lowering.launch().source(box.base->ref)},
        .operands = {number(lowering, box.map), pieces_in(lowering, source, box.start),
                     pieces_in(lowering, source, source.places().size), count_of(lowering, source.lines().size),
                     pieces_in(lowering, source, box.pitch), number(lowering, box.lines)}}});
  }
}

Signals::Signals(Lowering& lowering, int slots)
    : lowering_(&lowering),
      signals_(lowering.launch().shared("signals", ScalarType::U32, std::int64_t{slots} * kSignalWords)),
      parities_(lowering.code().var("parities", number(lowering, 0))) {}

std::optional<Signals> Signals::start(Lowering& lowering, std::span<const OperandSource> sources, int slots) {
  const auto last = std::find_if(sources.rbegin(), sources.rend(), [](const OperandSource& next) { return next.box; });
  if (last == sources.rend()) return std::nullopt;
  const Signals signals(lowering, slots);
  lowering.code().add({ir::MatrixStmt{.op = ir::MatrixOp::StartBoxes,
                                      .buffers = {signals.signals_, lowering.launch().source(last->box->maps)},
                                      .operands = {number(lowering, slots), number(lowering, last->box->map + 1)}}});
  return signals;
}

void Signals::copy(const OperandSource& source, const ir::Buffer* tile, ir::Expr to, ir::Expr slot, ir::Expr place,
                   ir::Expr line, ir::Expr is_read) const {
  Lowering& lowering = *lowering_;
  const Box& box = *source.box;
  const ir::Expr base = ir::select(ir::both(lowering.value(box.base->operands[1]), is_read),
                                   pieces_in(lowering, source, box.base->operands[0]), number(lowering, -1));
  lowering.code().add({ir::MatrixStmt{
      .op = ir::MatrixOp::CopyBox,
      .buffers = {tile, signals_, lowering.launch().source(box.maps), lowering.launch().source(box.base->ref)},
      .operands = {to / source.lanes, slot, number(lowering, box.map), number(lowering, box.lines),
                   place / source.lanes, line, base}}});
}

void Signals::commit(ir::Expr slot) const {
  lowering_->code().add({ir::MatrixStmt{.op = ir::MatrixOp::CommitBoxes, .buffers = {signals_}, .operands = {slot}}});
}

void Signals::await(ir::Expr slot) const {
  ir::Writer& code = lowering_->code();
  code.add({ir::MatrixStmt{
      .op = ir::MatrixOp::AwaitBoxes, .buffers = {signals_}, .operands = {slot, (parities_ >> slot) & 1}}});
  code.assign(parities_, parities_ ^ (number(*lowering_, 1) << slot));
}

}  // namespace lanecast::schedule
