#include "ir/build.h"
#include "ir/passes/emulate.h"

namespace lanecast::ir {
namespace {

/// The value of `type` that is passed as `bits`.
Expr decode(Type type, Expr bits) {
  if (type.scalar == ScalarType::Bool) return not_equal(bits, 0);
  if (bit_width(type.scalar) == 64) return bitcast(type, bits);
  return is_float(type.scalar) ? bitcast(type, cast(ScalarType::U16, bits)) : cast(type.scalar, bits);
}

}  // namespace

void lower_constants(Module& module, const Target& target) {
  Pool& pool = *module.pool;
  for (Kernel& kernel : module.kernels) {
    Block decoding;
    for (const Variable*& constant : kernel.constants) {
      const Type type = constant->type;
      const bool is_pair = bit_width(type.scalar) == 64 && is_integer(type.scalar) && !target.int64;
      if (bit_width(type.scalar) >= 32 && !is_pair) continue;
      const Variable* passed = pool.variable(constant->name + "_bits", {ScalarType::U32, is_pair ? 2 : 1});
      decoding.push_back({Let{constant, decode(type, use(pool, passed))}});
      constant = passed;
    }
    kernel.body.insert(kernel.body.begin(), decoding.begin(), decoding.end());
  }
}

}  // namespace lanecast::ir
