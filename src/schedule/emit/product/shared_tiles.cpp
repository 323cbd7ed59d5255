// Tiles for a GPU's ordinary arithmetic. Operands go through shared memory, one line for each position of the depth,
// and each thread takes runs of them for a block of cells in its registers.

#include <algorithm>
#include <utility>

#include "schedule/emit/product/loader.h"
#include "schedule/emit/product/tiles.h"

namespace lanecast::schedule {
namespace {

class SharedTiles final : public Tiles {
 public:
  SharedTiles(Lowering& lowering, const TilePlan& plan, const SharedTiling& shape, int chained)
      : lowering_(lowering), code_(lowering.code()), product_(plan.product), size_(plan.size), run_(shape.run) {
    if (chained > 0) given_ = lowering.launch().shared("weights", product_.body->type, chained * pitch_of(size_.rows));
    const auto format = [&](const OperandSource& source, int cells) {
      return TileFormat{.cells = cells,
                        .depth = size_.depth,
                        .slots = SharedTiling::kSlots,
                        .element = SharedTiling::stored_type(source.value->type),
                        .padding = run_};
    };
    for (const OperandSource& source : plan.left)
      left_.emplace_back(lowering, "tile", source, format(source, size_.rows));
    for (const OperandSource& source : plan.right)
      right_.emplace_back(lowering, "tile", source, format(source, size_.columns));

    // Neighbours take different rows, so that in each four, two pairs read the same run of either operand.
    const int across = size_.columns / shape.thread_columns;
    const int down = size_.rows / shape.thread_rows;
    const int pair = std::min(down, 2);
    const ir::Expr thread = lowering.launch().thread();
    const ir::Expr row = code_.let("row", (thread / (pair * across) * pair + thread % pair) * run_);
    const ir::Expr column = code_.let("column", thread / pair % across * run_);
    for (int n = 0; n < shape.thread_rows; ++n) layout_.rows.push_back(row + (n / run_ * down * run_ + n % run_));
    for (int n = 0; n < shape.thread_columns; n += run_) layout_.columns.push_back(column + n * across);
    layout_.lanes = run_;
    layout_.team_bits = (across - 1) * pair;
  }

  const CellLayout& layout() const override { return layout_; }

  void set_left(const CellLayout& layout, const std::vector<ir::Expr>& values) override {
    const auto lanes = static_cast<std::size_t>(run_);
    const std::size_t runs = layout.columns.size();
    for (std::size_t cell = 0; cell < runs * lanes; ++cell) {
      const int lane = static_cast<int>(cell % lanes);
      const ir::Expr line = (layout.columns[cell / lanes] + lane) * pitch_of(size_.rows);
      for (std::size_t row = 0; row < layout.rows.size(); row += lanes) {
        std::vector<ir::Expr> run;
        for (std::size_t n = row; n < row + lanes; ++n) run.push_back(ir::lane(values[n * runs + cell / lanes], lane));
        code_.store({given_, line + layout.rows[row], {}}, ir::concat(std::move(run)));
      }
    }
  }

  Cells reduce(const Corner& corner, ir::Expr first, ir::Expr end) override {
    const ir::Expr depth = count_of(lowering_, product_.depth.size);
    const ir::Expr last = (depth - 1) / size_.depth;
    RunningCells cells(lowering_, product_, layout_.rows.size() * layout_.columns.size(), run_, first * size_.depth);
    Pipeline pipeline(lowering_, {SharedTiling::kSlots});
    pipeline.start(first, end, [&](const Request& request) {
      return fetch(corner, code_.let("next", ir::min(request.step, last)), request);
    });
    const auto add_lines = [&](ir::Expr step, ir::Expr slot, ir::Expr count, int unroll) {
      const auto add_line = [&](ir::Expr line) {
        const ir::Expr place = slot * size_.depth + line;
        const RunningCells::Side left = read_left(given_ ? (step - first) * size_.depth + line : place);
        cells.add(left, read_right(place), step * size_.depth + line);
      };
      code_.loop("line", number(lowering_, 0), count, 1, add_line, unroll);
    };

    const ir::Expr whole = code_.let("whole_steps", depth / size_.depth);
    const auto add_step = [&](ir::Expr step) {
      const ir::Expr slot = pipeline.arrive(step);
      pipeline.prefetch(step);
      add_lines(step, slot, number(lowering_, size_.depth), size_.depth);
      pipeline.leave();
    };
    code_.loop("step", first, code_.let("end", ir::min(end, whole)), 1, add_step, 1);
    if (alignment_of(product_.depth.size) < size_.depth) {
      code_.when(whole < end, [&] { add_lines(whole, pipeline.arrive(whole), depth % size_.depth, 1); });
    }
    return cells.cells();
  }

 private:
  int pitch_of(int cells) const { return cells + run_; }

  PendingStores fetch(const Corner& corner, ir::Expr step, const Request& request) const {
    std::vector<PendingStores> all;
    for (const TileLoader& loader : left_) all.push_back(loader.fetch(corner.row, step * size_.depth, request, {}));
    for (const TileLoader& loader : right_) all.push_back(loader.fetch(corner.column, step * size_.depth, request, {}));
    return in_turn(std::move(all));
  }

  RunningCells::Side read_left(ir::Expr line) const {
    RunningCells::Side side(product_.left.size());
    for (std::size_t n = 0; n < side.size(); ++n) {
      const ir::Buffer* tile = given_ ? given_ : left_[n].tile();
      for (std::size_t row = 0; row < layout_.rows.size(); row += run_) {
        const ir::Expr run = code_.load({tile, layout_.rows[row] + line * pitch_of(size_.rows), {}}, run_);
        for (int lane = 0; lane < run_; ++lane) side[n].push_back(ir::lane(run, lane));
      }
    }
    return side;
  }

  RunningCells::Side read_right(ir::Expr line) const {
    RunningCells::Side side(right_.size());
    for (std::size_t n = 0; n < side.size(); ++n) {
      for (const ir::Expr column : layout_.columns) {
        side[n].push_back(code_.load({right_[n].tile(), column + line * pitch_of(size_.columns), {}}, run_));
      }
    }
    return side;
  }

  Lowering& lowering_;
  ir::Writer& code_;
  const Product& product_;
  TileSize size_;
  int run_;
  std::vector<TileLoader> left_;
  std::vector<TileLoader> right_;
  const ir::Buffer* given_ = nullptr;
  CellLayout layout_;
};

}  // namespace

std::unique_ptr<Tiles> start_shared_tiles(Lowering& lowering, const TilePlan& plan, int chained) {
  return std::make_unique<SharedTiles>(lowering, plan, std::get<SharedTiling>(plan.tiling), chained);
}

}  // namespace lanecast::schedule
