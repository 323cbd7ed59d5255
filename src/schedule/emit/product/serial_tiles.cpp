// Tiles for a CPU. One thread keeps six rows of two vectors in its registers, and reads the right operand from a
// packed copy, in which a panel of that width is one run of memory.

#include "schedule/emit/product/tiles.h"

namespace lanecast::schedule {
namespace {

constexpr int kPanelVectors = SerialTiling::kPanelVectors;
constexpr int kUnrolledSteps = 4;

class SerialTiles final : public Tiles {
 public:
  SerialTiles(Lowering& lowering, const TilePlan& plan, const SerialTiling& packed, int chained)
      : lowering_(lowering),
        code_(lowering.code()),
        packed_(packed),
        product_(plan.product),
        rows_(lowering, product_.rows, 1),
        depth_(lowering, product_.depth, 1) {
    for (int row = 0; row < plan.size.rows; ++row) layout_.rows.push_back(number(lowering, row));
    for (int column = 0; column < plan.size.columns; column += packed.lanes) {
      layout_.columns.push_back(number(lowering, column));
    }
    layout_.lanes = packed.lanes;
    if (chained == 0) return;
    given_ = code_.pool().buffer({"weights", product_.body->type, ir::Space::Private, true, plan.size.rows * chained});
    lowering.launch().kernel().locals.push_back(given_);
  }

  const CellLayout& layout() const override { return layout_; }

  void set_left(const CellLayout& layout, const std::vector<ir::Expr>& values) override {
    for (std::size_t run = 0; run < values.size(); ++run) {
      code_.store({given_, number(lowering_, static_cast<int>(run) * layout.lanes), {}}, values[run]);
    }
  }

  Cells reduce(const Corner& corner, ir::Expr first, ir::Expr end) override {
    const std::size_t runs = layout_.columns.size();
    Cells cells(layout_.rows.size() * runs);
    for (std::size_t run = 0; run < runs; run += kPanelVectors) {
      const Cells panel = reduce_panel({corner.row, corner.column + layout_.columns[run]}, first, end);
      for (std::size_t n = 0; n < panel.size(); ++n)
        cells[n / kPanelVectors * runs + run + n % kPanelVectors] = panel[n];
    }
    return cells;
  }

 private:
  Cells reduce_panel(const Corner& corner, ir::Expr first, ir::Expr end) {
    const Lowering::Scope scope(lowering_);
    const ir::Expr panels = count_of(lowering_, packed_.panel->extent);
    lowering_.place(packed_.panel, ir::min(corner.column / (kPanelVectors * packed_.lanes), panels - 1));
    RunningCells cells(lowering_, product_, layout_.rows.size() * kPanelVectors, packed_.lanes, first);
    const auto add_step = [&](ir::Expr step) {
      const Lowering::Scope step_scope(lowering_);
      lowering_.place(packed_.step, step);
      depth_.place_inside(step);
      const RunningCells::Side right = read_right();
      cells.add(given_ ? read_given(step - first) : read_left(corner.row), right, step);
    };
    code_.loop("step", first, end, 1, add_step, product_.is_dot() ? kUnrolledSteps : 1);
    return cells.cells();
  }

  RunningCells::Side read_given(ir::Expr step) const {
    RunningCells::Side side(1);
    const std::int64_t pitch = given_->elements / std::ssize(layout_.rows);
    for (const ir::Expr row : layout_.rows) side[0].push_back(code_.load({given_, step + row * pitch, {}}, 1));
    return side;
  }

  RunningCells::Side read_left(ir::Expr corner) const {
    Graph& graph = lowering_.graph();
    RunningCells::Side side;
    for (const Operand& operand : product_.left) {
      const Term value = depth_.at_run(rows_.at_run(graph.address(operand.value)));
      side.emplace_back();
      for (const ir::Expr row : layout_.rows) {
        const Lowering::Scope scope(lowering_);
        rows_.place(corner + row);
        side.back().push_back(lowering_.value(value));
      }
    }
    return side;
  }

  RunningCells::Side read_right() const {
    Terms& terms = lowering_.terms();
    RunningCells::Side side;
    for (const Operand& operand : product_.right) {
      const Term value = lowering_.graph().address(operand.value);
      side.emplace_back();
      for (int vector = 0; vector < kPanelVectors; ++vector) {
        const Term places = terms.add(terms.lane(packed_.lanes), vector * packed_.lanes);
        side.back().push_back(lowering_.value(terms.substitute(value, {{packed_.place, places}})));
      }
    }
    return side;
  }

  Lowering& lowering_;
  ir::Writer& code_;
  const SerialTiling& packed_;
  const Product& product_;
  Chunks rows_;
  Chunks depth_;
  const ir::Buffer* given_ = nullptr;
  CellLayout layout_;
};

}  // namespace

std::unique_ptr<Tiles> start_serial_tiles(Lowering& lowering, const TilePlan& plan, int chained) {
  return std::make_unique<SerialTiles>(lowering, plan, std::get<SerialTiling>(plan.tiling), chained);
}

}  // namespace lanecast::schedule
