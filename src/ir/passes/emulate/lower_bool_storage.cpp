#include "ir/passes/emulate.h"
#include "ir/passes/emulate/lowering.h"

namespace lanecast::ir {
namespace {

class BoolStorage : public Lowering {
 public:
  using Lowering::Lowering;

  void apply() {
    bool is_needed = false;
    for (const Buffer* buffer : all_buffers()) {
      if (buffer->element != ScalarType::Bool) continue;
      reinterpret_buffer(buffer, ScalarType::U8);
      is_needed = true;
    }
    if (is_needed) run();
  }

 private:
  Parts load(const Access& from, Type type) override {
    const Expr value = Lowering::load(from, type).front();
    return {is_replaced(from.buffer) ? not_equal(value, 0) : value};
  }

  void store(const Access& to, Expr value) override {
    if (!is_replaced(to.buffer)) return Lowering::store(to, value);
    const Type bytes = value->type.with_scalar(ScalarType::U8);
    const Expr yes = integer(pool(), bytes, 1);
    const Expr no = integer(pool(), bytes, 0);
    const Access target = lowered(to);
    writer().store(target, select(one(value), yes, no));
  }
};

}  // namespace

void lower_bool_storage(Module& module, const Target& /*target*/) {
  for (Kernel& kernel : module.kernels) BoolStorage(kernel, *module.pool).apply();
}

}  // namespace lanecast::ir
