// A narrow integer is held as the `i32` or `u32` of the same value. Where its buffer stays narrow, memory is reached
// as whole words or as single elements.

#include <vector>

#include "ir/passes/emulate.h"
#include "ir/passes/emulate/lowering.h"
#include "ir/passes/emulate/words.h"

namespace lanecast::ir {
namespace {

ScalarType holder_of(ScalarType narrow) { return is_signed(narrow) ? ScalarType::I32 : ScalarType::U32; }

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
    const ScalarType narrow = node->type.scalar;
    if (!is_widened(target_, narrow) || node->op == Op::Variable || node->op == Op::Load) return Lowering::lower(node);
    const Type type = node->type.with_scalar(holder_of(narrow));
    if (node->op == Op::Constant) return {integer(pool(), type, integer_value(narrow, node->bits))};
    // But for those that are stored, `pack_narrow_vectors` has left only the bitcasts that keep their lanes.
    if (node->op == Op::Bitcast) return {wrap(cast(type.scalar, one(node->operands[0])), narrow)};
    return {wrap(with_type(node, type, first_parts(node->operands)), narrow)};
  }

  Parts load(const Access& from, Type type) override {
    if (!is_widened(target_, type.scalar)) return Lowering::load(from, type);
    const Access start = lowered(from);
    const ScalarType holder = holder_of(type.scalar);
    if (fills_words(start.index, type)) {
      const int width = bit_width(type.scalar);
      const Expr words = bitcast({kWord, type.lanes * width / 32}, writer().load(start, type.lanes));
      return {wrap(cast(holder, unpack_lanes(words, width, type.lanes)), type.scalar)};
    }
    std::vector<Expr> lanes(type.lanes);
    for (int place = 0; place < type.lanes; ++place)
      lanes[place] = cast(holder, writer().load(advanced(start, place), 1));
    return {concat(lanes)};
  }

  void store(const Access& to, Expr value) override {
    const Type type = value->type;
    if (!is_widened(target_, type.scalar)) return Lowering::store(to, value);
    const Access start = lowered(to);
    if (value->op == Op::Bitcast && !is_narrow(value->operands[0]->type.scalar))
      return writer().store(start, bitcast(type, one(value->operands[0])));
    const Expr wide = one(value);
    if (fills_words(start.index, type))
      return writer().store(start, bitcast(type, pack_lanes(wide, bit_width(type.scalar))));
    for (int place = 0; place < type.lanes; ++place)
      writer().store(advanced(start, place), cast(type.scalar, lane(wide, place)));
  }

  const Target& target_;
};

}  // namespace

void widen_narrow_integers(Module& module, const Target& target) {
  if (!is_widened(target, ScalarType::I8) && !is_widened(target, ScalarType::I16)) return;
  for (Kernel& kernel : module.kernels) {
    if (uses_type(kernel, [&](Type type) { return is_widened(target, type.scalar); }))
      NarrowIntegers(kernel, *module.pool, target).run();
  }
}

}  // namespace lanecast::ir
