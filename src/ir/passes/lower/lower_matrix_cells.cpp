#include <map>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/matrix_layout.h"
#include "ir/passes/lower.h"
#include "ir/passes/rewriting.h"
#include "ir/writer.h"

namespace lanecast::ir {
namespace {

void lower_kernel_cells(Kernel& kernel, Pool& pool) {
  const int threads = kernel.workgroup[0];
  std::map<std::tuple<ScalarType, int>, const Buffer*> exchanges;
  expand_statements(kernel.body, [&](Stmt stmt, Block& out) {
    const MatrixStmt* cells = stmt.as<MatrixStmt>();
    if (!cells || (cells->op != MatrixOp::Pack && cells->op != MatrixOp::Unpack)) return out.push_back(std::move(stmt));

    const Matrix& matrix = kernel.matrices[cells->matrices[0]];
    const int count = cells_per_thread(matrix);
    const Buffer*& exchange = exchanges[{matrix.element, count}];
    if (!exchange) {
      exchange = pool.buffer({"cells", matrix.element, Space::Shared, true, std::int64_t{count} * threads});
      kernel.locals.push_back(exchange);
    }
    const Expr thread = local_id(pool, 0, threads);
    const Expr start = thread / matrix.team * (matrix.rows * matrix.columns);
    const bool by_columns = matrix.use == MatrixUse::Right;
    const int pitch = by_columns ? matrix.rows : matrix.columns;
    const auto pair_at = [&](int place) {
      const Cell<Expr> cell = cell_of(matrix, thread % matrix.team, place);
      return Access{
          exchange, start + (by_columns ? cell.column * pitch + cell.row : cell.row * pitch + cell.column), {}};
    };
    const auto whole = [&](MatrixOp op) {
      const Expr stride = integer(pool, start->type, pitch);
      return Stmt{MatrixStmt{op, cells->matrices, {exchange}, {start, stride}, {}, by_columns}, stmt.location};
    };

    Writer writer(pool, out);
    if (cells->op == MatrixOp::Unpack) {
      writer.add(whole(MatrixOp::Store));
      writer.barrier();
      for (int place = 0; place < count; place += kCellPair) {
        const Expr pair = writer.load(pair_at(place), kCellPair);
        for (int half = 0; half < kCellPair; ++half) writer.add({Let{cells->results[place + half], lane(pair, half)}});
      }
    } else {
      for (int place = 0; place < count; place += kCellPair) {
        writer.store(pair_at(place),
                     packs_words(*cells)
                         ? bitcast({matrix.element, kCellPair}, cells->operands[place / kCellPair])
                         : cast(matrix.element, concat({cells->operands[place], cells->operands[place + 1]})));
      }
      writer.barrier();
      writer.add(whole(MatrixOp::Load));
    }
    writer.barrier();
  });
}

/// A `bf16` holds every integer up to here.
constexpr int kWholeBf16s = 1 << digits_of_half(ScalarType::BF16);

/// Rounds an operand's cells ahead of a `Pack` that might not, unless they have no more digits than it holds.
void round_packed_cells(Kernel& kernel, const Target& target) {
  std::unordered_map<const Variable*, Expr> definitions;
  const auto is_bf16_already = [&](Expr cell) {
    while (cell->op == Op::Slice || (cell->op == Op::Variable && definitions.contains(cell->variable)))
      cell = cell->op == Op::Slice ? cell->operands[0] : definitions.at(cell->variable);
    if (cell->op == Op::Cast && is_integer(cell->operands[0]->type.scalar))
      return cell->operands[0]->facts.within(-kWholeBf16s, kWholeBf16s);
    return cell->op == Op::Bitcast && cell->operands[0]->type.scalar == ScalarType::U32 &&
           cell->operands[0]->facts.zero_bits >= 16;
  };
  expand_statements(kernel.body, [&](Stmt stmt, Block& out) {
    if (const Let* let = stmt.as<Let>(); let && !let->variable->is_mutable) definitions[let->variable] = let->value;
    MatrixStmt* pack = stmt.as<MatrixStmt>();
    if (pack && pack->op == MatrixOp::Pack && !packs_words(*pack)) {
      const ScalarType element = kernel.matrices[pack->matrices[0]].element;
      for (Expr& cell : pack->operands) {
        if (size_of(element) == 2 && !packs_to_nearest(target, element) &&
            !(element == ScalarType::BF16 && is_bf16_already(cell)))
          cell = cast(ScalarType::F32, cast(element, cell));
      }
    }
    out.push_back(std::move(stmt));
  });
}

}  // namespace

void lower_matrix_cells(Module& module, const Target& target) {
  for (Kernel& kernel : module.kernels) {
    if (kernel.matrices.empty()) continue;
    if (target.known_matrix_layout) {
      round_packed_cells(kernel, target);
    } else {
      lower_kernel_cells(kernel, *module.pool);
    }
  }
}

}  // namespace lanecast::ir
