#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ir/passes/emulate.h"
#include "ir/passes/emulate/lowering.h"
#include "ir/passes/emulate/words.h"
#include "support/driver_faults.h"

namespace lanecast::ir {
namespace {

struct Usage {
  bool has_wide_access = false;
  bool has_partial_store = false;
  bool holds_matrices = false;
};

std::unordered_map<const Buffer*, Usage> survey(const Kernel& kernel) {
  std::unordered_map<const Buffer*, Usage> usages;
  const auto note = [&](const Buffer* buffer, Expr index, Type type) {
    if (is_wide_access(index, type)) usages[buffer].has_wide_access = true;
  };
  for_each_node(kernel.body, [&](Expr node) {
    if (node->op == Op::Load) note(node->buffer, node->operands[0], node->type);
  });
  for_each_stmt(kernel.body, [&](const Stmt& stmt) {
    if (const Load* load = stmt.as<Load>()) note(load->from.buffer, load->from.index, load->variable->type);
    if (const Store* store = stmt.as<Store>()) {
      note(store->to.buffer, store->to.index, store->value->type);
      if (!fills_words(store->to.index, store->value->type)) usages[store->to.buffer].has_partial_store = true;
    }
    if (const MatrixStmt* matrix = stmt.as<MatrixStmt>()) {
      for (const Buffer* buffer : matrix->buffers) usages[buffer].holds_matrices = true;
    }
  });
  return usages;
}

class Storage : public Lowering {
 public:
  Storage(Kernel& kernel, Pool& pool, const Target& target)
      : Lowering(kernel, pool),
        target_(target),
        spare_shared_bytes_(shared_bytes_allowed(target) - shared_bytes_used(kernel)) {}

  void apply() {
    std::vector<const Buffer*> buffers = all_buffers();
    std::erase_if(buffers,
                  [&](const Buffer* buffer) { return !is_narrow(buffer->element) && is_addressable(buffer->element); });
    if (buffers.empty()) return;
    auto usages = survey(kernel());
    for (const Buffer* buffer : buffers) choose_element(buffer, usages[buffer]);
    if (std::ranges::any_of(buffers, [&](const Buffer* buffer) { return is_replaced(buffer); })) run();
  }

 private:
  bool is_addressable(ScalarType type) const {
    if (is_float(type)) return true;
    const int width = bit_width(type);
    return has_integer(target_, type) && (width != 8 || target_.storage8) && (width != 16 || target_.storage16);
  }

  void choose_element(const Buffer* buffer, const Usage& usage) {
    const bool is_thread_local = buffer->space == Space::Private || buffer->space == Space::Constant;
    if (is_addressable(buffer->element)) {
      // GPU compilers break a vector of narrow elements into several accesses, but not one of words.
      const bool gains = !target_.cpu && !is_thread_local && usage.has_wide_access && !usage.has_partial_store;
      // NVIDIA's Vulkan driver reads wrong bytes from a table of them.
      const bool is_unsafe = buffer->space == Space::Constant && target_.faults.has(DriverFault::NarrowTables);
      if (gains || is_unsafe) reinterpret_buffer(buffer, ScalarType::U32);
      return;
    }
    // Where there is room, a word for each element spares the atomics.
    const std::int64_t growth = buffer->elements * (4 - byte_width(buffer->element));
    const bool spreads_in_shared = buffer->space == Space::Shared && usage.has_partial_store && !usage.holds_matrices &&
                                   growth <= spare_shared_bytes_;
    if (!is_narrow(buffer->element) || !(is_thread_local || spreads_in_shared))
      return reinterpret_buffer(buffer, ScalarType::U32);
    if (spreads_in_shared) spare_shared_bytes_ -= growth;
    Buffer spread = *buffer;
    spread.element = ScalarType::U32;
    replace_buffer(buffer, std::move(spread));
    spread_.insert(buffer);
  }

  Parts load(const Access& from, Type type) override {
    if (!is_replaced(from.buffer)) return Lowering::load(from, type);
    if (spread_.contains(from.buffer)) return {cast(type.scalar, Lowering::load(from, type).front())};
    return {WordAccess(writer(), target_, lowered(from)).load(type)};
  }

  void store(const Access& to, Expr value) override {
    if (!is_replaced(to.buffer)) return Lowering::store(to, value);
    const Access target = lowered(to);
    if (spread_.contains(to.buffer)) return writer().store(target, cast(ScalarType::U32, one(value)));
    WordAccess(writer(), target_, target).store(one(value));
  }

  const Target& target_;
  std::int64_t spare_shared_bytes_;
  std::unordered_set<const Buffer*> spread_;  ///< Those with a word for each element.
};

}  // namespace

void lower_storage(Module& module, const Target& target) {
  for (Kernel& kernel : module.kernels) Storage(kernel, *module.pool, target).apply();
}

}  // namespace lanecast::ir
