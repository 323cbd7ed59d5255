#include <utility>
#include <vector>

#include "ir/build.h"
#include "ir/passes/lower.h"
#include "ir/passes/rewriting.h"

namespace lanecast::ir {
namespace {

Expr ramp_as_sum(Type type, Expr base, Expr stride) {
  Pool& pool = *base->pool;
  const bool known_stride = stride->op == Op::Constant;
  const WideInt step = known_stride ? integer_value(type.scalar, stride->bits) : 1;
  const WideInt start = known_stride && base->op == Op::Constant ? integer_value(type.scalar, base->bits) : 0;
  std::vector<Expr> numbers;
  for (int place = 0; place < type.lanes; ++place) numbers.push_back(integer(pool, base->type, start + place * step));
  Expr offsets = unfolded::call(Op::Concat, std::move(numbers));
  if (known_stride && base->op == Op::Constant) return offsets;
  if (!known_stride) offsets = unfolded::call(Op::Mul, {offsets, unfolded::broadcast(stride, type.lanes)});
  return unfolded::call(Op::Add, {unfolded::broadcast(base, type.lanes), offsets});
}

}  // namespace

void expand_ramps(Module& module, const Target& /*target*/) {
  for (Kernel& kernel : module.kernels) {
    rewrite_nodes(kernel.body, [](Expr node, std::vector<Expr> operands) {
      if (node->op == Op::Ramp) return ramp_as_sum(node->type, operands[0], operands[1]);
      return unfolded::rebuild(node, std::move(operands));
    });
  }
}

}  // namespace lanecast::ir
