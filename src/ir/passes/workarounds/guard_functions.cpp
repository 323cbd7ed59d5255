// Without `VK_KHR_shader_float_controls2`, a request to keep infinities and NaN does not cover GLSL.std.450. `Fma` is
// left as it is, since any guard would cost as much as it saves; `lanecast selftest` tries it.

#include <utility>
#include <vector>

#include "ir/maths/reals.h"
#include "ir/passes/workarounds.h"
#include "support/driver_faults.h"

namespace lanecast::ir {
namespace {

/// Null for an operation that needs no guard.
Expr guarded_function(Op op, Expr x, const Target& target) {
  const maths::Reals reals(x, target);
  const auto size = [&] { return reals.bits(x) & ~reals.bits(-0.0); };
  switch (op) {
    case Op::Abs: return reals.from_bits(size());
    // Each gives an infinity or a NaN back, but for the root of a negative one, which the maths library guards.
    case Op::Sqrt:
    case Op::Round:
    case Op::Floor:
    case Op::Ceil:
    case Op::Trunc: {
      const Expr is_finite = size() < reals.bits(maths::infinity);
      return select(is_finite, call(op, {x}), x);
    }
    default: return {};
  }
}

}  // namespace

void guard_functions(Module& module, const Target& target) {
  if (!target.faults.has(DriverFault::LooseFunctions)) return;
  for (Kernel& kernel : module.kernels) {
    rewrite_nodes(kernel.body, [&](Expr node, std::vector<Expr> operands) {
      const bool has_bits =
          node->type.scalar == ScalarType::F32 || (node->type.scalar == ScalarType::F64 && target.int64);
      const bool takes_float = has_bits && operands.size() == 1 && operands[0]->type == node->type;
      const Expr guarded = takes_float ? guarded_function(node->op, operands[0], target) : Expr();
      return guarded ? guarded : rebuild(node, std::move(operands));
    });
  }
}

}  // namespace lanecast::ir
