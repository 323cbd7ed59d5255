// Tiles for a GPU's ordinary arithmetic. Operands go through shared memory, one line for each position of the depth,
// and each thread takes runs of four of them for a block of cells in its registers.

#include <algorithm>
#include <array>
#include <utility>

#include "schedule/contraction/cost.h"
#include "schedule/contraction/operand_memory.h"
#include "schedule/contraction/pipeline.h"
#include "schedule/estimate.h"

namespace lanecast::schedule::contraction {
namespace {

constexpr int kRun = 4;
constexpr int kSlots = 2;

/// A run of padding spreads the lines over the banks.
int pitch_of(int cells) { return cells + kRun; }

ScalarType stored_type(ScalarType type) {
  if (size_of(type) >= 4) return type;
  return is_float(type) ? ScalarType::F32 : ScalarType::I32;
}

/// Brings one operand's tiles to shared memory.
class Loader {
 public:
  Loader(Lowering& lowering, Term operand, const Span& side, const Span& depth, int cells, int steps)
      : lowering_(lowering),
        cells_(cells),
        steps_(steps),
        along_depth_(lies_along_depth(lowering.launch().planner().graph(), operand, side, depth)),
        value_(lowering.launch().planner().graph().address(operand)),
        lanes_(choose_lanes(along_depth_ ? depth : side)),
        side_(lowering, side, along_depth_ ? 1 : lanes_),
        depth_(lowering, depth, along_depth_ ? lanes_ : 1),
        tile_(lowering.launch().shared("tile", stored_type(operand->type), kSlots * steps * pitch_of(cells))) {
    value_ = depth_.at_run(side_.at_run(value_));
  }

  const ir::Buffer* tile() const { return tile_; }

  Deposit fetch(ir::Expr corner, ir::Expr step, ir::Expr slot) const {
    std::vector<ir::Expr> values;
    for (int pass = 0; pass < passes(); ++pass) {
      const Lowering::Scope scope(lowering_);
      const auto [cell, line] = place_of(pass);
      side_.place(corner + cell);
      depth_.place(step * steps_ + line);
      const ir::Expr value = ir::broadcast(lowering_.value_as(tile_->element, value_), lanes_);
      values.push_back(lowering_.code().let("fetched", value));
    }
    return [this, slot, values = std::move(values)] { deposit(slot, values); };
  }

 private:
  int choose_lanes(const Span& span) const {
    for (Term load : find_all({&value_, 1}, Kind::Load)) {
      if (loads_whole_runs(lowering_.launch().planner(), load, span, kRun)) return kRun;
    }
    return 1;
  }

  int pieces() const { return cells_ * steps_ / lanes_; }
  int passes() const { return std::max(pieces() / lowering_.launch().threads(), 1); }

  /// The cell and the line of this thread's piece.
  std::pair<ir::Expr, ir::Expr> place_of(int pass) const {
    const int across = (along_depth_ ? steps_ : cells_) / lanes_;
    const int before = pass * lowering_.launch().threads();
    const ir::Expr thread = lowering_.launch().thread() % pieces();
    const ir::Expr inner = (thread % across + before % across) * lanes_;
    const ir::Expr outer = thread / across + before / across;
    return along_depth_ ? std::pair(outer, inner) : std::pair(inner, outer);
  }

  void deposit(ir::Expr slot, const std::vector<ir::Expr>& values) const {
    const int pitch = pitch_of(cells_);
    const ir::Expr has_piece = lowering_.launch().thread() < pieces();
    for (int pass = 0; pass < passes(); ++pass) {
      const auto [cell, line] = place_of(pass);
      const ir::Expr start = slot * (steps_ * pitch) + line * pitch + cell;
      if (!along_depth_) lowering_.code().store({tile_, start, has_piece}, values[pass]);
      for (int lane = 0; along_depth_ && lane < lanes_; ++lane) {
        lowering_.code().store({tile_, start + lane * pitch, has_piece}, ir::lane(values[pass], lane));
      }
    }
  }

  Lowering& lowering_;
  int cells_;
  int steps_;
  bool along_depth_;
  Term value_;
  int lanes_;
  Runs side_;
  Runs depth_;
  const ir::Buffer* tile_;
};

class SharedTiles final : public ChainedTiles {
 public:
  SharedTiles(Lowering& lowering, const Product& product, const SharedShape& shape, int chained)
      : lowering_(lowering), code_(lowering.code()), product_(product), size_(shape.size) {
    if (chained > 0) given_ = lowering.launch().shared("weights", product.body->type, chained * pitch_of(size_.rows));
    for (const Operand& operand : product.left) {
      if (!given_) left_.emplace_back(lowering, operand.value, product.rows, product.depth, size_.rows, size_.depth);
    }
    for (const Operand& operand : product.right) {
      right_.emplace_back(lowering, operand.value, product.columns, product.depth, size_.columns, size_.depth);
    }

    // Neighbours take different rows, so that in each four, two pairs read the same run of either operand.
    const int across = size_.columns / shape.thread_columns;
    const int down = size_.rows / shape.thread_rows;
    const int pair = std::min(down, 2);
    const ir::Expr thread = lowering.launch().thread();
    const ir::Expr row = code_.let("row", (thread / (pair * across) * pair + thread % pair) * kRun);
    const ir::Expr column = code_.let("column", thread / pair % across * kRun);
    for (int n = 0; n < shape.thread_rows; ++n) layout_.rows.push_back(row + (n / kRun * down * kRun + n % kRun));
    for (int n = 0; n < shape.thread_columns; n += kRun) layout_.columns.push_back(column + n * across);
    layout_.lanes = kRun;
    layout_.team_bits = (across - 1) * pair;
  }

  const CellLayout& layout() const override { return layout_; }

  void set_left(const CellLayout& layout, const std::vector<ir::Expr>& values) override {
    const std::size_t runs = layout.columns.size();
    for (std::size_t cell = 0; cell < runs * kRun; ++cell) {
      const int lane = static_cast<int>(cell % kRun);
      const ir::Expr line = (layout.columns[cell / kRun] + lane) * pitch_of(size_.rows);
      for (std::size_t row = 0; row < layout.rows.size(); row += kRun) {
        std::vector<ir::Expr> run;
        for (std::size_t n = row; n < row + kRun; ++n) run.push_back(ir::lane(values[n * runs + cell / kRun], lane));
        code_.store({given_, line + layout.rows[row], {}}, ir::concat(std::move(run)));
      }
    }
  }

  Cells reduce(const Corner& corner, ir::Expr first, ir::Expr end) override {
    const ir::Expr depth = count_of(lowering_, product_.depth.size);
    const ir::Expr last = (depth - 1) / size_.depth;
    RunningCells cells(lowering_, product_, layout_.rows.size() * layout_.columns.size(), kRun, first * size_.depth);
    Pipeline pipeline(lowering_, {kSlots}, first, end, [&](const Request& request) {
      return fetch(corner, code_.let("next", ir::min(request.step, last)), request.slot);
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
  Deposit fetch(const Corner& corner, ir::Expr step, ir::Expr slot) const {
    std::vector<Deposit> deposits;
    for (const Loader& loader : left_) deposits.push_back(loader.fetch(corner.row, step, slot));
    for (const Loader& loader : right_) deposits.push_back(loader.fetch(corner.column, step, slot));
    return in_turn(std::move(deposits));
  }

  RunningCells::Side read_left(ir::Expr line) const {
    RunningCells::Side side(product_.left.size());
    for (std::size_t n = 0; n < side.size(); ++n) {
      const ir::Buffer* tile = given_ ? given_ : left_[n].tile();
      for (std::size_t row = 0; row < layout_.rows.size(); row += kRun) {
        const ir::Expr run = code_.load({tile, layout_.rows[row] + line * pitch_of(size_.rows), {}}, kRun);
        for (int lane = 0; lane < kRun; ++lane) side[n].push_back(ir::lane(run, lane));
      }
    }
    return side;
  }

  RunningCells::Side read_right(ir::Expr line) const {
    RunningCells::Side side(right_.size());
    for (std::size_t n = 0; n < side.size(); ++n) {
      for (const ir::Expr column : layout_.columns) {
        side[n].push_back(code_.load({right_[n].tile(), column + line * pitch_of(size_.columns), {}}, kRun));
      }
    }
    return side;
  }

  Lowering& lowering_;
  ir::Writer& code_;
  Product product_;
  TileSize size_;
  std::vector<Loader> left_;
  std::vector<Loader> right_;
  const ir::Buffer* given_ = nullptr;
  CellLayout layout_;
};

struct Option {
  int rows;
  int columns;
  int thread_rows;
  int thread_columns;
  int depth;
  double efficiency;
  int resident;
};

constexpr std::array<Option, 11> kOptions = {{
    {128, 128, 16, 8, 8, 0.71, 2},
    {128, 64, 8, 8, 16, 0.70, 3},
    {64, 128, 8, 8, 16, 0.75, 3},
    {64, 64, 8, 4, 16, 0.58, 4},
    {128, 32, 8, 4, 16, 0.52, 4},
    {32, 128, 8, 4, 16, 0.52, 4},
    {32, 64, 4, 4, 16, 0.42, 6},
    {32, 32, 4, 4, 16, 0.38, 10},
    {128, 16, 4, 4, 16, 0.36, 6},
    {16, 128, 4, 4, 16, 0.36, 6},
    {16, 32, 4, 4, 16, 0.28, 12},
}};

constexpr double kLanesInComputeUnit = 128;
constexpr double kMemoryLatency = 900;

}  // namespace

std::int64_t shared_bytes_of(const Product& product, const SharedShape& shape, int chained) {
  const TileSize& size = shape.size;
  const auto bytes = [](const Operand& operand, int lines, int cells) {
    return static_cast<std::int64_t>(size_of(stored_type(operand.stand_in->type))) * lines * pitch_of(cells);
  };
  std::int64_t total = 0;
  for (const Operand& left : product.left) total += bytes(left, chained > 0 ? chained : kSlots * size.depth, size.rows);
  for (const Operand& right : product.right) total += bytes(right, kSlots * size.depth, size.columns);
  return total;
}

std::unique_ptr<ChainedTiles> start_shared_tiles(Lowering& lowering, const Product& product, const SharedShape& shape,
                                                 int chained) {
  return std::make_unique<SharedTiles>(lowering, product, shape, chained);
}

std::optional<TilePlan> plan_shared_tiles(Planner& planner, const Product& product) {
  const Target& target = planner.target();
  const double cost = std::max(1.0, cost_of({&product.body, 1}) - 2);
  const int words =
      static_cast<int>(size_of(stored_type(product.body->type)) / 4) + (is_arg(product.reduction) ? 1 : 0);
  // Large blocks of cells gain nothing where arithmetic takes the time, and drivers compile them slowly.
  const int most_cells = target.cpu || cost > 8 ? 32 : (cost > 2 ? 64 : 128) / words;
  const auto fits = [&](const SharedShape& shape) {
    return shared_bytes_of(product, shape, 0) <= shared_budget(target);
  };

  std::vector<SharedShape> shapes;
  std::vector<Candidate> candidates;
  for (const Option& option : kOptions) {
    const int cells = option.thread_rows * option.thread_columns;
    SharedShape shape = {{option.rows, option.columns, option.depth, option.rows * option.columns / cells},
                         option.thread_rows,
                         option.thread_columns};
    while (shape.size.depth > kRun && !fits(shape)) shape.size.depth /= 2;
    if (cells > most_cells || !fits(shape) || shape.size.threads > target.max_workgroup[0]) continue;
    shapes.push_back(shape);
    candidates.push_back({shape.size, kLanesInComputeUnit * option.efficiency / cost, kMemoryLatency, option.resident});
  }
  if (shapes.empty()) return std::nullopt;

  const Choice choice = choose_tile(planner, product, candidates, Purpose::Product);
  SharedShape shape = shapes[choice.candidate];
  std::vector<std::int64_t> depths;
  for (const int depth : {8, 16, 32}) {
    SharedShape other = shape;
    other.size.depth = depth;
    if (fits(other)) depths.push_back(depth);
  }
  shape.size.depth = static_cast<int>(planner.choose("depth", shape.size.depth, depths));
  const int fewer_rows = std::max(shape.thread_rows / 2, kRun);
  const bool can_spread = shape.size.threads * 2 <= target.max_workgroup[0];
  shape.thread_rows =
      static_cast<int>(planner.choose("thread_rows", shape.thread_rows, {can_spread ? fewer_rows : shape.thread_rows}));
  shape.size.threads = shape.size.rows * shape.size.columns / (shape.thread_rows * shape.thread_columns);
  const auto start = [product, shape](Lowering& lowering) { return start_shared_tiles(lowering, product, shape, 0); };
  return TilePlan{shape.size, start, choice.slices};
}

}  // namespace lanecast::schedule::contraction
