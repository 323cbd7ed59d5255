// Tiles for matrix units. The workgroup's teams form a grid, and each keeps a block of accumulators.

#include <utility>

#include "schedule/emit/product/matrix_parts.h"
#include "schedule/emit/product/tiles.h"

namespace lanecast::schedule {
namespace {

class MatrixTiles final : public Tiles {
 public:
  MatrixTiles(Lowering& lowering, const TilePlan& plan, const MatrixTiling& tiling)
      : plan_(plan),
        tiling_(tiling),
        writer_(lowering, tiling.unit),
        rows_(plan.size.rows * tiling.teams_across * tiling.unit.team / plan.size.threads),
        columns_(plan.size.columns / tiling.teams_across),
        corner_{writer_.team() / tiling.teams_across * rows_, writer_.team() % tiling.teams_across * columns_},
        pipeline_(lowering, tiling.pipeline, in_order({plan.left, plan.right})) {
    while (std::ssize(sums_) < tiling.products) {
      const MatrixGrid& sums = sums_.emplace_back(writer_, "sum", ir::MatrixUse::Accumulator, rows_, columns_,
                                                  tiling.unit.in_background ? columns_ : tiling.unit.shape.n);
      all_sums_.insert(all_sums_.end(), sums.all().begin(), sums.all().end());
    }
    layout_ = sums_[0].layout(corner_, tiling.order);
    const int slots = tiling.pipeline.slots;
    for (const OperandSource& part : plan.left)
      left_.emplace_back(writer_, ir::MatrixUse::Left, part, TileFormat{plan.size.rows, plan.size.depth, slots},
                         tiling.unit.shape.m);
    const TileFormat format = {plan.size.columns, plan.size.depth, slots, tiling.order == RunOrder::Interleaved};
    for (const OperandSource& part : plan.right)
      right_.emplace_back(writer_, ir::MatrixUse::Right, part, format, sums_[0].width());
  }

  const CellLayout& layout() const override { return layout_; }

  void look_ahead(const Corner& corner, ir::Expr first, ir::Expr end) override {
    pipeline_.start(first, end, fetcher(corner));
    looks_ahead_ = true;
  }

  Cells reduce(const Corner& corner, ir::Expr first, ir::Expr end) override {
    looks_ahead_ ? pipeline_.resume(first, end, fetcher(corner)) : pipeline_.start(first, end, fetcher(corner));
    for (const MatrixGrid& sums : sums_) sums.clear();
    const auto add_step = [&](ir::Expr step) {
      const ir::Expr slot = pipeline_.arrive(step);
      if (!tiling_.unit.in_background) pipeline_.prefetch(step);
      multiply(slot);
      if (tiling_.unit.in_background) pipeline_.prefetch(step);
      pipeline_.leave();
      writer_.await(all_sums_, tiling_.pipeline.lag);
    };
    writer_.lowering().code().loop("step", first, end, 1, add_step, 1);
    writer_.await(all_sums_, 0);
    pipeline_.drain();
    Cells cells;
    for (const MatrixGrid& sums : sums_) {
      for (const ir::Expr run : sums.unpack(tiling_.order)) cells.push_back({run});
    }
    return cells;
  }

 private:
  Fetch fetcher(const Corner& corner) const {
    const ir::Expr last = (count_of(writer_.lowering(), plan_.left[0].depth.size) - 1) / plan_.size.depth;
    return [this, corner, last](const Request& request) {
      const ir::Expr depth = writer_.lowering().code().let("next", ir::min(request.step, last)) * plan_.size.depth;
      std::vector<PendingStores> all;
      const auto fetch = [&](const OperandTile& part, const OperandSource& source, ir::Expr cell) {
        // A step past the end is never read, so only copies gain by leaving it out.
        const bool may_skip = tiling_.pipeline.in_background && source.is_copy;
        all.push_back(part.loader().fetch(cell, depth, request, may_skip ? request.is_wanted : ir::Expr()));
      };
      for (const OperandTile& part : left_) fetch(part, plan_.left[0], corner.row);
      for (const OperandTile& part : right_) fetch(part, plan_.right[0], corner.column);
      return in_turn(std::move(all));
    };
  }

  void multiply(ir::Expr slot) {
    const MatrixShape& shape = tiling_.unit.shape;
    writer_.start(all_sums_);
    for (int done = 0; done < plan_.size.depth; done += shape.k) {
      const ir::Expr depth = number(writer_.lowering(), done);
      std::vector<std::vector<int>> lefts(left_.size());
      for (std::size_t part = 0; part < left_.size(); ++part) {
        for (std::size_t row = 0; row < sums_[0].down(); ++row)
          lefts[part].push_back(left_[part].take(row, slot, corner_.row + static_cast<int>(row) * shape.m, depth));
      }
      for (std::size_t column = 0; column < sums_[0].across(); ++column) {
        for (std::size_t part = 0; part < right_.size(); ++part) {
          const int right =
              right_[part].take(0, slot, corner_.column + static_cast<int>(column) * sums_[0].width(), depth);
          multiply_parts(writer_, sums_, column, lefts, part, right);
        }
      }
    }
    writer_.commit();
  }

  const TilePlan& plan_;
  const MatrixTiling& tiling_;
  MatrixWriter writer_;
  int rows_;
  int columns_;
  Corner corner_;
  std::vector<MatrixGrid> sums_;
  std::vector<int> all_sums_;
  std::vector<OperandTile> left_;
  std::vector<OperandTile> right_;
  CellLayout layout_;
  Pipeline pipeline_;
  bool looks_ahead_ = false;
};

}  // namespace

std::unique_ptr<Tiles> start_matrix_tiles(Lowering& lowering, const TilePlan& plan) {
  return std::make_unique<MatrixTiles>(lowering, plan, std::get<MatrixTiling>(plan.tiling));
}

}  // namespace lanecast::schedule
