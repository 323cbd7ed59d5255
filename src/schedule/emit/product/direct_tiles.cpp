// Tiles of a few rows for matrix units, whose operands go from memory straight to registers. A sum may take its terms
// in any order, so each thread stands in for the depths and the columns that lie together in memory. The units
// compute the transpose, as their right operand's registers are in the order in which a row is loaded.

#include <algorithm>

#include "schedule/emit/product/matrix_parts.h"
#include "schedule/emit/product/tiles.h"

namespace lanecast::schedule {
namespace {

/// The positions that a thread has along one side of an operand.
struct Positions {
  std::vector<Chunks> pieces = {};
  std::vector<ir::Expr> starts = {};

  void place() const {
    for (std::size_t n = 0; n < pieces.size(); ++n) pieces[n].place(starts[n]);
  }

  /// `term` at each of them.
  std::vector<Term> spread(Terms& terms, Term term) const {
    std::vector<Term> all;
    for (const Chunks& piece : pieces) {
      for (int n = 0; n < piece.lanes(); ++n) all.push_back(terms.substitute(term, piece.axes_at(n)));
    }
    return all;
  }
};

class DirectTiles final : public Tiles {
 public:
  DirectTiles(Lowering& lowering, const TilePlan& plan, const MatrixTiling& tiling)
      : lowering_(lowering),
        code_(lowering.code()),
        plan_(plan),
        tiling_(tiling),
        shape_(tiling.unit.shape),
        writer_(lowering, tiling.unit),
        teams_(plan.size.threads / tiling.unit.team),
        own_columns_(plan.size.columns / kColumnBlock),
        quad_(lowering.launch().thread() % tiling.unit.team / kRowTeam),
        member_(lowering.launch().thread() % kRowTeam) {
    while (std::ssize(sums_) < tiling.products)
      sums_.emplace_back(writer_, "sum", ir::MatrixUse::Accumulator, plan.size.columns, plan.size.rows, shape_.n);
    const int cells = plan.size.rows * plan.size.columns / plan.size.threads;
    layout_.lanes = std::min(cells, MatrixTiling::kMergedLanes);
    const int across = plan.size.columns / layout_.lanes;
    const ir::Expr thread = lowering.launch().thread();
    layout_.columns = {thread % across * layout_.lanes};
    for (int row = 0; row < plan.size.rows; row += plan.size.threads / across)
      layout_.rows.push_back(thread / across + row);
  }

  const CellLayout& layout() const override { return layout_; }

  Cells reduce(const Corner& corner, ir::Expr first, ir::Expr end) override {
    for (const MatrixGrid& sums : sums_) sums.clear();
    const int stride = plan_.size.depth / teams_;
    const ir::Expr count = (count_of(lowering_, plan_.product.depth.size) + (stride - 1)) / stride;
    const auto add_step = [&](ir::Expr step) {
      const Lowering::Scope scope(lowering_);
      multiply(corner, step * stride + member_ * tiling_.direct_run);
    };
    code_.loop("step", first * teams_ + writer_.team(), ir::min(end * teams_, count), teams_, add_step, 1);
    Cells cells;
    for (const MatrixGrid& sums : sums_) merge_teams(sums, cells);
    return cells;
  }

 private:
  /// For each part, and each of the thread's rows or columns, the terms along its run of the depth.
  using Runs = std::vector<std::vector<std::vector<Term>>>;

  Positions own_rows(const AxisGroup& side, ir::Expr first) const {
    Positions rows;
    for (int row = 0; row < plan_.size.rows && row < side.size->high; row += kColumnBlock) {
      rows.pieces.emplace_back(lowering_, side, 1);
      rows.starts.push_back(first + quad_ + row);
    }
    return rows;
  }

  Positions own_columns(const AxisGroup& side, ir::Expr first) const {
    Positions columns;
    const auto lanes = static_cast<int>(std::min<std::int64_t>(own_columns_, alignment_of(side.size)));
    for (int column = 0; column < own_columns_; column += lanes) {
      columns.pieces.emplace_back(lowering_, side, lanes);
      columns.starts.push_back(first + quad_ * own_columns_ + column);
    }
    return columns;
  }

  /// Starts all their loads, which merge where they lie together.
  Runs fetch(const std::vector<OperandSource>& parts, const Positions& side, ir::Expr depth) const {
    Terms& terms = lowering_.terms();
    const Positions run = {{Chunks(lowering_, parts[0].depth, tiling_.direct_run)}, {depth}};
    side.place();
    run.place();
    Runs runs;
    std::vector<Term> all;
    for (const OperandSource& part : parts) {
      std::vector<std::vector<Term>>& lines = runs.emplace_back();
      for (Term line : side.spread(terms, part.value))
        all = joined(std::move(all), lines.emplace_back(run.spread(terms, line)));
    }
    lowering_.fetch(all);
    return runs;
  }

  /// Matrix number `block` along the side, from the positions of the run that start at `first`.
  int pack(ir::MatrixUse use, const std::vector<std::vector<Term>>& lines, std::size_t block, int first,
           ir::Expr is_inside) {
    const bool is_left = use == ir::MatrixUse::Left;
    const int matrix = writer_.declare(is_left ? "columns" : "rows", use, is_left ? shape_.m : shape_.k,
                                       is_left ? shape_.k : shape_.n);
    const int own_lines = ir::rows_per_thread(writer_.matrix(matrix));
    const ir::Expr zero = ir::real(code_.pool(), {ScalarType::F32}, 0);
    std::vector<ir::Expr> cells;
    for (int cell = 0; cell < ir::cells_per_thread(writer_.matrix(matrix)); ++cell) {
      const int pair = cell / kCellPair;
      const std::size_t line = block * own_lines + pair % own_lines;
      const Term term = line < lines.size() ? lines[line][first + pair / own_lines * kCellPair + cell % kCellPair]
                                            : lowering_.terms().real(ScalarType::F32, 0);
      cells.push_back(ir::select(is_inside, writer_.unrounded(lowering_.value_as(ScalarType::F32, term)), zero));
    }
    writer_.pack(matrix, std::move(cells));
    return matrix;
  }

  void multiply(const Corner& corner, ir::Expr depth) {
    const Runs right = fetch(plan_.right, own_columns(plan_.right[0].side, corner.column), depth);
    const Runs left = fetch(plan_.left, own_rows(plan_.left[0].side, corner.row), depth);
    const Term size = plan_.product.depth.size;
    const ir::Expr is_inside = alignment_of(size) >= plan_.size.depth / teams_
                                   ? ir::boolean(code_.pool(), true)
                                   : code_.let("is_inside", depth < count_of(lowering_, size));
    for (int first = 0; first < tiling_.direct_run; first += shape_.k / kRowTeam) {
      std::vector<std::vector<int>> columns(right.size());
      for (std::size_t part = 0; part < right.size(); ++part) {
        for (std::size_t block = 0; block < sums_[0].down(); ++block)
          columns[part].push_back(pack(ir::MatrixUse::Left, right[part], block, first, is_inside));
      }
      for (std::size_t block = 0; block < sums_[0].across(); ++block) {
        for (std::size_t part = 0; part < left.size(); ++part)
          multiply_parts(writer_, sums_, block, columns, part,
                         pack(ir::MatrixUse::Right, left[part], block, first, is_inside));
      }
    }
  }

  /// Adds up the teams' sums in shared memory, and turns them back.
  void merge_teams(const MatrixGrid& sums, Cells& cells) {
    const int pitch = plan_.size.columns + MatrixTiling::kMergedLanes;
    const int each = plan_.size.rows * pitch;
    if (!exchange_) exchange_ = lowering_.launch().shared("team_sums", ScalarType::F32, std::int64_t{teams_} * each);
    const std::vector<ir::Expr> pairs = sums.unpack();
    const ir::Expr start =
        code_.let("own_sums", writer_.team() * each + member_ * (kCellPair * pitch) + quad_ * own_columns_);
    const int blocks = plan_.size.rows / kColumnBlock;
    code_.barrier();
    for (int n = 0; n < blocks * kCellPair; ++n) {
      const int row = n / kCellPair * kColumnBlock + n % kCellPair;
      for (int column = 0; column < own_columns_; column += MatrixTiling::kMergedLanes) {
        std::vector<ir::Expr> run;
        for (int own = column; own < column + MatrixTiling::kMergedLanes; ++own)
          run.push_back(ir::lane(pairs[own * blocks + n / kCellPair], n % kCellPair));
        code_.store({exchange_, start + (row * pitch + column), {}}, ir::concat(std::move(run)));
      }
    }
    code_.barrier();
    for (const ir::Expr row : layout_.rows) {
      const auto of_team = [&](int team) {
        return code_.load({exchange_, row * pitch + layout_.columns[0] + team * each, {}}, layout_.lanes);
      };
      ir::Expr total = of_team(0);
      for (int team = 1; team < teams_; ++team) total = total + of_team(team);
      cells.push_back({code_.let("cells", total)});
    }
  }

  Lowering& lowering_;
  ir::Writer& code_;
  const TilePlan& plan_;
  const MatrixTiling& tiling_;
  const MatrixShape& shape_;
  MatrixWriter writer_;
  int teams_;
  int own_columns_;  ///< Of the right operand, which a quad's four threads share.
  ir::Expr quad_;
  ir::Expr member_;
  std::vector<MatrixGrid> sums_;
  const ir::Buffer* exchange_ = nullptr;
  CellLayout layout_;
};

}  // namespace

std::unique_ptr<Tiles> start_direct_tiles(Lowering& lowering, const TilePlan& plan) {
  return std::make_unique<DirectTiles>(lowering, plan, std::get<MatrixTiling>(plan.tiling));
}

}  // namespace lanecast::schedule
