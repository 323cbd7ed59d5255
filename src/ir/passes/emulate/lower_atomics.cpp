#include "ir/passes/emulate.h"
#include "ir/passes/emulate/lowering.h"
#include "ir/passes/emulate/words.h"
#include "support/fail.h"

namespace lanecast::ir {
namespace {

class Atomics : public Lowering {
 public:
  Atomics(Kernel& kernel, Pool& pool, const Target& target) : Lowering(kernel, pool), target_(target) {}

  void apply() {
    bool is_needed = false;
    for_each_stmt(kernel().body, [&](const Stmt& stmt) {
      const Atomic* update = stmt.as<Atomic>();
      if (update == nullptr || is_native(update->at.buffer->element, update->at.buffer->space)) return;
      refuse_unless_emulated(*update);
      const Buffer* buffer = update->at.buffer;
      if (!is_replaced(buffer))
        reinterpret_buffer(buffer, buffer->element == ScalarType::F64 ? ScalarType::U64 : ScalarType::U32);
      is_needed = true;
    });
    if (is_needed) run();
  }

 private:
  bool is_native(ScalarType type, Space space) const {
    if (is_float(type)) return type == ScalarType::F32 && target_.float32_atomic_add;
    return bit_width(type) == 32 ||
           (target_.int64 && (space == Space::Shared ? target_.shared_int64_atomics : target_.int64_atomics));
  }

  void refuse_unless_emulated(const Atomic& update) const {
    const ScalarType type = update.at.buffer->element;
    const bool by_words = update.op == AtomicOp::Add || update.op == AtomicOp::And || update.op == AtomicOp::Or;
    if (is_float(type) ? is_native(unsigned_type(bit_width(type)), update.at.buffer->space)
                       : by_words && update.previous == nullptr)
      return;
    fail(ErrorKind::Program,
         "kernel '{}' updates the {} elements of '{}' in a way that needs 64-bit atomics, which {} does not have",
         kernel().name, name_of(type), update.at.buffer->name, target_.name);
  }

  Parts load(const Access& from, Type type) override {
    if (!is_replaced(from.buffer)) return Lowering::load(from, type);
    return {WordAccess(writer(), target_, lowered(from)).load(type)};
  }

  void store(const Access& to, Expr value) override {
    if (!is_replaced(to.buffer)) return Lowering::store(to, value);
    WordAccess(writer(), target_, lowered(to)).store(one(value));
  }

  void atomic(const Atomic& old) override {
    if (!is_replaced(old.at.buffer)) return Lowering::atomic(old);
    if (is_float(old.value->type.scalar)) return old.op == AtomicOp::Add ? add_float(old) : exchange_float(old);
    update_by_words(old);
  }

  void add_float(const Atomic& old) {
    const Expr term = writer().let("term", one(old.value));
    const Expr previous = update_atomically(
        writer(), lowered(old.at), [&](Expr bits) { return bitcast(bits->type, bitcast(term->type, bits) + term); });
    if (old.previous != nullptr)
      substitute(old.previous, {writer().let(old.previous->name, bitcast(term->type, previous))});
  }

  void exchange_float(const Atomic& old) {
    const Access at = lowered(old.at);
    const Expr previous =
        writer().fetching_atomic(AtomicOp::Exchange, at, bitcast({at.buffer->element}, one(old.value)));
    if (old.previous != nullptr) substitute(old.previous, {bitcast(old.previous->type, previous)});
  }

  /// Each overflow of the low word is seen by the one thread that causes it, so the final sum is exact.
  void update_by_words(const Atomic& old) {
    const ScalarType type = old.value->type.scalar;
    const WordAccess element(writer(), target_, lowered(old.at));
    const Expr words = bitcast({ScalarType::U32, 2}, one(old.value));
    const Expr low = lane(words, 0);
    Expr high = lane(words, 1);
    Access upper = element.word(type, 1);
    if (old.op == AtomicOp::Add) {
      const Variable* before = pool().variable("before", low->type);
      writer().add({Atomic{old.op, element.word(type, 0), low, {}, before}});
      const Expr carried = high + 1;
      high = select(use(pool(), before) + low < low, carried, high);
      upper.predicate = both(upper.predicate, not_equal(high, 0));
    } else {
      writer().atomic(old.op, element.word(type, 0), low);
    }
    writer().atomic(old.op, upper, high);
  }

  const Target& target_;
};

}  // namespace

void lower_atomics(Module& module, const Target& target) {
  for (Kernel& kernel : module.kernels) Atomics(kernel, *module.pool, target).apply();
}

}  // namespace lanecast::ir
