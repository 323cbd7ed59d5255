// A narrow integer is held as the `i32` or `u32` of the same value.

#include "ir/passes/emulation.h"
#include "ir/passes/emulation/lowering.h"
#include "ir/passes/emulation/words.h"

namespace lanecast::ir {
namespace {

bool is_lacking(Type type, const Target& target) { return is_narrow(type.scalar) && !has_integer(target, type.scalar); }

/// Wraps a 32-bit value into the range of `narrow`.
Expr wrap(Expr value, ScalarType narrow) {
  if (value->facts.fits(narrow)) return value;
  if (is_unsigned(narrow)) return value & static_cast<int>(highest_value(narrow));
  const int spare_bits = 32 - bit_width(narrow);
  return (value << spare_bits) >> spare_bits;
}

class NarrowIntegers : public Lowering {
 public:
  NarrowIntegers(Kernel& kernel, Pool& pool, const Target& target) : Lowering(kernel, pool), target_(target) {}

 private:
  Parts lower(Expr node) override {
    if (!is_lacking(node->type, target_) || node->op == Op::Variable) return Lowering::lower(node);
    const ScalarType narrow = node->type.scalar;
    const Type type = node->type.with_scalar(is_signed(narrow) ? ScalarType::I32 : ScalarType::U32);
    if (node->op == Op::Constant) return {integer(pool(), type, integer_value(narrow, node->bits))};
    // `pack_narrow_vectors` has left only the bitcasts that keep their lanes.
    if (node->op == Op::Bitcast) return {wrap(cast(type.scalar, one(node->operands[0])), narrow)};
    return {wrap(with_type(node, type, first_parts(node->operands)), narrow)};
  }

  const Target& target_;
};

}  // namespace

void widen_narrow_integers(Module& module, const Target& target) {
  if (target.int8 && target.int16) return;
  for (Kernel& kernel : module.kernels) {
    if (uses_type(kernel, [&](Type type) { return is_lacking(type, target); }))
      NarrowIntegers(kernel, *module.pool, target).run();
  }
}

}  // namespace lanecast::ir
