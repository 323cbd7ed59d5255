#include <map>
#include <tuple>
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
    const auto pair_at = [&](int place) {
      const Cell<Expr> cell = cell_of(matrix, thread % matrix.team, place);
      return Access{exchange, start + cell.row * matrix.columns + cell.column, {}};
    };
    const auto whole = [&](MatrixOp op) {
      const Expr stride = integer(pool, start->type, matrix.columns);
      return Stmt{MatrixStmt{op, cells->matrices, {exchange}, {start, stride}}, stmt.location};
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
        const Expr pair = concat({cells->operands[place], cells->operands[place + 1]});
        writer.store(pair_at(place), cast(matrix.element, pair));
      }
      writer.barrier();
      writer.add(whole(MatrixOp::Load));
    }
    writer.barrier();
  });
}

}  // namespace

void lower_matrix_cells(Module& module, const Target& target) {
  if (target.known_matrix_layout) return;
  for (Kernel& kernel : module.kernels) {
    if (!kernel.matrices.empty()) lower_kernel_cells(kernel, *module.pool);
  }
}

}  // namespace lanecast::ir
