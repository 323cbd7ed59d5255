#include "schedule/emit/product/loader.h"

#include <utility>

#include "ir/matrix_layout.h"

namespace lanecast::schedule {
namespace {

/// The column that a line of an interleaved tile holds: it swaps the number of the pair with that of the thread.
ir::Expr interleaved_column(ir::Expr line) {
  const ir::Expr thread = line / kCellPair % kRowTeam;
  const ir::Expr pair = line / kColumnBlock % kInterleavedPairs;
  return line / kInterleavedColumns * kInterleavedColumns + thread * kColumnBlock + pair * kCellPair + line % kCellPair;
}

}  // namespace

TileLoader::TileLoader(Lowering& lowering, const std::string& name, const OperandSource& source,
                       const TileFormat& format)
    : lowering_(lowering),
      source_(source),
      format_(format),
      transposes_(source.along_depth && !format.matrix),
      lines_(source.along_depth && format.matrix ? format.cells : format.depth),
      pitch_(format.cells * format.depth / lines_ + format.padding),
      side_(lowering, source.side, source.along_depth ? 1 : source.lanes),
      depth_(lowering, source.depth, source.along_depth ? source.lanes : 1),
      value_(depth_.at_run(side_.at_run(source.value))),
      tile_(lowering.launch().shared(name, format.element, std::int64_t{format.slots} * lines_ * pitch_)) {
  Terms& terms = lowering.terms();
  if (source.is_copy) value_ = terms.substitute(value_, {{terms.lane(source.lanes), terms.number(0)}});
}

TileLoader::Piece TileLoader::piece_of(int pass) const {
  const LaunchWriter& launch = lowering_.launch();
  const int rows = source_.along_depth ? format_.cells : format_.depth;
  const int across = format_.cells * format_.depth / rows / source_.lanes;
  const int before = pass * launch.threads();
  // Where each pass takes whole groups of rows, or part of one, a thread's pieces lie a constant apart.
  const bool is_regular = launch.threads() % (across * (format_.padding > 0 ? 1 : kSwizzledLines)) == 0 ||
                          (format_.padding > 0 && across % launch.threads() == 0);
  const ir::Expr piece = launch.thread() + (is_regular ? 0 : before);
  const int more_rows = is_regular ? before / across : 0;
  const ir::Expr own_row = piece / across;
  const ir::Expr row = own_row + more_rows;
  const ir::Expr place = (piece % across + (is_regular ? before % across : 0)) * source_.lanes;

  ir::Expr offset = transposes_ ? place * pitch_ + row : own_row * pitch_ + place + more_rows * pitch_;
  if (format_.padding == 0) {
    const int panel = elements_in(kLineBytes, format_.element);
    offset =
        place / panel * (lines_ * panel) + ir::swizzled(own_row, place % panel, format_.element) + more_rows * panel;
  }
  if (!source_.along_depth) return {place, row, offset, row < rows};
  if (!format_.interleaved) return {row, place, offset, row < rows};
  // Interleaving only moves bits, and these two have none in common.
  const ir::Expr more = interleaved_column(number(lowering_, more_rows));
  return {interleaved_column(own_row) + more, place, offset, row < rows};
}

ir::Expr TileLoader::value_of(ir::Expr is_read) const {
  if (source_.is_copy) {
    const ir::Access from = lowering_.source(value_);
    return ir::load({from.buffer, from.index, ir::both(from.predicate, is_read)}, source_.lanes);
  }
  const ir::Expr value = ir::broadcast(lowering_.value_as(format_.element, value_), source_.lanes);
  return format_.matrix ? ir::select(is_read, value, ir::constant_bits(lowering_.launch().pool(), value->type, 0))
                        : value;
}

void TileLoader::copy_boxes(ir::Expr first_cell, ir::Expr first_depth, const Request& request,
                            ir::Expr is_wanted) const {
  const int panel = elements_in(kLineBytes, format_.element);
  const auto [place, line] =
      source_.along_depth ? std::pair(first_depth, first_cell) : std::pair(first_cell, first_depth);
  for (int done = 0; done < pitch_; done += panel) {
    request.signals->copy(source_, tile_, start_of(request.slot) + done * lines_, request.slot, place + done, line,
                          is_wanted);
  }
}

PendingStores TileLoader::fetch(ir::Expr first_cell, ir::Expr first_depth, const Request& request,
                                ir::Expr is_wanted) const {
  if (source_.box && request.signals) copy_boxes(first_cell, first_depth, request, is_wanted);
  if (source_.box || request.signals) return {};
  ir::Writer& code = lowering_.code();
  const bool in_background = source_.is_copy && lowering_.launch().machine().target.background_copies;
  std::vector<PendingStores> pending;
  for (int pass = 0; pass * lowering_.launch().threads() * source_.lanes < format_.cells * format_.depth; ++pass) {
    const Lowering::Scope scope(lowering_);
    const Piece piece = piece_of(pass);
    const ir::Expr cell = first_cell + piece.cell;
    const ir::Expr depth = first_depth + piece.depth;
    side_.place(cell);
    depth_.place(depth);
    const ir::Expr is_read = is_wanted ? ir::both(depth_.is_inside(depth), is_wanted) : depth_.is_inside(depth);
    const ir::Expr to = start_of(request.slot) + piece.offset;
    if (in_background) {
      const ir::Access from = lowering_.source(value_);
      const ir::Expr condition = ir::both(ir::both(from.predicate, is_read), side_.is_inside(cell));
      code.when(piece.exists, [&] {
        code.add(
            {ir::MatrixStmt{ir::MatrixOp::Copy, {*format_.matrix}, {tile_, from.buffer}, {to, from.index, condition}}});
      });
      continue;
    }
    // Arithmetic on what is loaded would wait for it, so that comes with the stores.
    ir::Expr fetched;
    if (source_.is_copy) fetched = code.let("fetched", value_of(is_read));
    if (!source_.is_copy) lowering_.hoist({&value_, 1});
    pending.emplace_back([this, &code, bindings = scope.bindings(), piece, to, is_read, fetched] {
      const Lowering::Scope resumed(lowering_, bindings);
      const ir::Expr value = fetched ? fetched : code.let("fetched", value_of(is_read));
      if (!transposes_) code.store({tile_, to, piece.exists}, value);
      for (int lane = 0; transposes_ && lane < source_.lanes; ++lane)
        code.store({tile_, to + lane * pitch_, piece.exists}, ir::lane(value, lane));
    });
  }
  return in_turn(std::move(pending));
}

}  // namespace lanecast::schedule
