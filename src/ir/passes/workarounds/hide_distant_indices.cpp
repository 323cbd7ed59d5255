// NVIDIA's OpenCL reaches one element from another by the difference of their indices' constant terms, which it takes
// without wrapping. That is wrong where the terms lie on either side of 2^31, so that one of them is at least 2^30 from
// 0.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/build.h"
#include "ir/passes/flow.h"
#include "ir/passes/rewriting.h"
#include "ir/passes/workarounds.h"
#include "support/driver_faults.h"

namespace lanecast::ir {
namespace {

constexpr double kDistant = 0x1p30;

/// Bounds the constant term that a compiler may find in any lane of an integer, with its products multiplied out.
class ConstantTerms {
 public:
  void define(const Variable* variable, Expr value) {
    if (is_integer(variable->type.scalar)) variables_[variable] = std::max(variables_[variable], of(value));
  }

  double of(Expr root) {
    const auto is_new = [&](Expr node) { return !terms_.contains(node); };
    walk_nodes(root, is_new, [&](Expr node) { terms_[node] = is_integer(node->type.scalar) ? bound(node) : 0; });
    return terms_.at(root);
  }

 private:
  double bound(Expr node) {
    const auto term = [&](std::size_t place) { return terms_.at(node->operands[place]); };
    switch (node->op) {
      case Op::Constant:
        return std::abs(static_cast<double>(static_cast<std::int32_t>(integer_value(node->type.scalar, node->bits))));
      case Op::Variable: return variables_[node->variable];
      case Op::Add:
      case Op::Sub: return term(0) + term(1);
      case Op::Mul: return std::min(term(0), kDistant) * std::min(term(1), kDistant);
      case Op::NativeShiftLeft: return std::ldexp(term(0), static_cast<int>(std::min(term(1), 32.0)));
      case Op::Ramp: return term(0) + term(1) * node->type.lanes;
      // Setting bits that are known to be clear is a sum, and so is flipping the top one.
      case Op::BitOr: return term(0) + term(1);
      case Op::BitXor: return term(1) == 0x1p31 || term(1) == 1 ? term(0) + term(1) : 0;
      case Op::Negate:
      case Op::BitNot:
      case Op::Cast:
      case Op::Bitcast: return term(0);
      default: break;
    }
    double largest = 0;
    for (std::size_t place = 0; only_moves(node->op) && place < node->operands.size(); ++place)
      largest = std::max(largest, term(place));
    return largest;
  }

  std::unordered_map<const Variable*, double> variables_;
  std::unordered_map<Expr, double> terms_;
};

/// An index in range is not negative, so this minimum changes nothing, but it is no sum. It keeps the alignment.
Expr without_terms(Expr index) {
  const ScalarType type = index->type.scalar;
  const Expr bits = unfolded::cast(unsigned_type(bit_width(type)), index);
  const WideInt limit = (highest_value(type) - 1) & -(WideInt{1} << std::min(index->facts.zero_bits, 4));
  return unfolded::cast(type, unfolded::call(Op::Min, {bits, integer(*index->pool, bits->type, limit)}));
}

}  // namespace

void hide_distant_indices(Module& module, const Target& target) {
  if (!target.faults.has(DriverFault::DistantIndices)) return;
  for (Kernel& kernel : module.kernels) {
    ConstantTerms terms;
    for_each_stmt(kernel.body, [&](const Stmt& stmt) {
      if (const Let* let = stmt.as<Let>()) terms.define(let->variable, let->value);
      if (const For* loop = stmt.as<For>()) terms.define(loop->variable, loop->begin);
    });
    const auto is_distant = [&](Expr index) { return index->op != Op::Constant && terms.of(index) >= kDistant; };
    // A statement's index is its first expression.
    std::vector<Expr*> distant;
    for_each_stmt(kernel.body, [&](Stmt& stmt) {
      if (!stmt.as<Load>() && !stmt.as<Store>() && !stmt.as<Atomic>()) return;
      if (Expr* index = expressions_of(stmt).front(); is_distant(*index)) distant.push_back(index);
    });
    rewrite_nodes(kernel.body, [&](Expr node, std::vector<Expr> operands) {
      if (node->op == Op::Load && is_distant(node->operands[0])) operands[0] = without_terms(operands[0]);
      return unfolded::rebuild(node, std::move(operands));
    });
    for (Expr* index : distant) *index = without_terms(*index);
  }
}

}  // namespace lanecast::ir
