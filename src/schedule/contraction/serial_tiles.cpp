// Tiles for a CPU. One thread keeps six rows of two vectors in its registers, and reads the right operand from a
// packed copy, in which a panel of that width is one run of memory.

#include <algorithm>
#include <cmath>
#include <utility>

#include "schedule/contraction/operand_memory.h"
#include "schedule/contraction/tiles.h"
#include "schedule/estimate.h"

namespace lanecast::schedule::contraction {
namespace {

constexpr int kPanelVectors = 2;
constexpr int kUnrolledSteps = 4;

/// The operand can be read where it is, with no arithmetic between one step and the next.
bool is_handy(Term operand, const Span& depth) { return operand->kind == Kind::Read && depth.axes.size() == 1; }

class SerialTiles final : public ChainedTiles {
 public:
  SerialTiles(Lowering& lowering, const PackedProduct& packed, int chained)
      : lowering_(lowering),
        code_(lowering.code()),
        packed_(packed),
        product_(packed_.product),
        rows_(lowering, product_.rows, 1),
        depth_(lowering, product_.depth, 1) {
    for (int row = 0; row < packed.size.rows; ++row) layout_.rows.push_back(number(lowering, row));
    for (int column = 0; column < packed.size.columns; column += packed.lanes) {
      layout_.columns.push_back(number(lowering, column));
    }
    layout_.lanes = packed.lanes;
    if (chained == 0) return;
    given_ =
        code_.pool().buffer({"weights", product_.body->type, ir::Space::Private, true, packed.size.rows * chained});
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
    const std::int64_t pitch = given_->elements / packed_.size.rows;
    for (const ir::Expr row : layout_.rows) side[0].push_back(code_.load({given_, step + row * pitch, {}}, 1));
    return side;
  }

  RunningCells::Side read_left(ir::Expr corner) const {
    Graph& graph = lowering_.launch().planner().graph();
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
      const Term value = lowering_.launch().planner().graph().address(operand.value);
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
  PackedProduct packed_;
  const Product& product_;
  Runs rows_;
  Runs depth_;
  const ir::Buffer* given_ = nullptr;
  CellLayout layout_;
};

}  // namespace

bool can_pack(const Planner& planner, const Product& product) {
  return std::all_of(product.right.begin(), product.right.end(), [&](const Operand& operand) {
    const std::vector<Term> axes = joined(followed_by(operand.value, product.batch), product.columns.axes);
    return can_store(planner, joined(axes, product.depth.axes), operand.value->type);
  });
}

PackedProduct pack(Planner& planner, const std::string& role, Product product, int least_columns) {
  Terms& terms = planner.terms();
  const int bytes = std::max(static_cast<int>(size_of(product.body->type)), 4);
  const int lanes = std::clamp(planner.target().vector_bytes / bytes, 2, planner.target().max_lanes);
  const int width = kPanelVectors * lanes;
  const Term panel = terms.axis("panel", terms.ceil_div(product.columns.size, width));
  const Term step = terms.axis("step", product.depth.size);
  const Term place = terms.axis("place", terms.number(width));

  TermMap at_panel;
  const Term column = terms.add(terms.mul(panel, width), place);
  locate(terms, product.columns, terms.min(column, terms.add(product.columns.size, -1)), at_panel);
  locate(terms, product.depth, step, at_panel);
  for (Operand& operand : product.right) {
    const std::vector<Term> axes = joined(followed_by(operand.value, product.batch), {panel, step, place});
    operand.value = store_scratch(planner, role + "right", axes, terms.substitute(operand.value, at_panel));
  }
  for (Operand& operand : product.left) {
    if (!operand.value || is_handy(operand.value, product.depth) || typical(product.columns.size) <= width) continue;
    const std::vector<Term> outer = joined(followed_by(operand.value, product.batch), product.rows.axes);
    const std::vector<Term> axes = joined(outer, product.depth.axes);
    if (can_store(planner, axes, operand.value->type))
      operand.value = store_scratch(planner, role + "left", axes, operand.value);
  }

  // Sixteen registers hold twelve sums beside their operands, or fewer if the body needs some.
  const int rows = product.is_dot() ? 6 : 4;
  const TileSize size = {rows, static_cast<int>(round_up(least_columns, width)), 1, 1};
  return {std::move(product), size, lanes, panel, step, place};
}

std::unique_ptr<ChainedTiles> start_serial_tiles(Lowering& lowering, const PackedProduct& packed, int chained) {
  return std::make_unique<SerialTiles>(lowering, packed, chained);
}

std::optional<TilePlan> plan_serial_tiles(Planner& planner, const Product& product) {
  constexpr double kLeastSliceDepth = 4096;
  if (!can_pack(planner, product)) return std::nullopt;
  PackedProduct packed = pack(planner, "", product, 1);
  packed.size.rows = static_cast<int>(planner.choose("thread_rows", packed.size.rows, {2, 4, 6, 12}));
  const double tiles = typical(product.batch.size) * std::ceil(typical(product.rows.size) / packed.size.rows) *
                       std::ceil(typical(product.columns.size) / packed.size.columns);
  const double slices =
      std::min(planner.target().compute_units / tiles, typical(product.depth.size) / kLeastSliceDepth);
  const auto start = [packed](Lowering& lowering) { return start_serial_tiles(lowering, packed, 0); };
  return TilePlan{packed.size, start, std::max(static_cast<int>(slices), 1)};
}

}  // namespace lanecast::schedule::contraction
