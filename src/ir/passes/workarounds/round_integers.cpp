// Vulkan leaves the rounding of an integer to a float open. Both parts of the integer convert exactly, so only their
// sum is rounded.

#include <utility>
#include <vector>

#include "ir/build.h"
#include "ir/passes/emulate/word_pair.h"
#include "ir/passes/workarounds.h"
#include "support/driver_faults.h"

namespace lanecast::ir {
namespace {

bool may_round(Expr node, int source_bits) {
  if (node->op != Op::Cast || !is_float(node->type.scalar)) return false;
  const Expr source = node->operands[0];
  const WideInt exact = WideInt{1} << (node->type.scalar == ScalarType::F64 ? 53 : 24);
  return is_integer(source->type.scalar) && bit_width(source->type.scalar) == source_bits &&
         !source->facts.within(-exact, exact);
}

}  // namespace

void round_long_integers(Module& module, const Target& target) {
  if (!target.faults.has(DriverFault::TruncatedIntegers) || !target.int64) return;
  for (Kernel& kernel : module.kernels) {
    rewrite_nodes(kernel.body, [&](Expr node, std::vector<Expr> operands) {
      if (!may_round(node, 64)) return rebuild(node, std::move(operands));
      return word_pair::to_float(word_pair::split(operands[0]), is_signed(operands[0]->type.scalar), node->type.scalar);
    });
  }
}

void round_words(Module& module, const Target& target) {
  if (!target.faults.has(DriverFault::TruncatedIntegers)) return;
  for (Kernel& kernel : module.kernels) {
    rewrite_nodes(kernel.body, [&](Expr node, std::vector<Expr> operands) {
      if (!may_round(node, 32)) return rebuild(node, std::move(operands));
      const Expr low = operands[0] & 0xff;
      const Expr high = cast(ScalarType::F32, operands[0] ^ low);
      return high + cast(ScalarType::F32, low);
    });
  }
}

}  // namespace lanecast::ir
