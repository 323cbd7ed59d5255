#include <utility>
#include <vector>

#include "ir/build.h"
#include "ir/passes/passes.h"
#include "ir/passes/rewriting.h"

namespace lanecast::ir {
namespace {

/// Returns whether the kernel gained a fault buffer.
bool lower_kernel_checks(Kernel& kernel, Pool& pool) {
  const Buffer* faults = nullptr;
  for_each_stmt(kernel.body, [&](Stmt& stmt) {
    const Check* check = stmt.as<Check>();
    if (!check) return;
    if (!faults) faults = pool.buffer({.name = "fault", .element = ScalarType::U32, .writable = true});
    const Access word{faults, integer(pool, {ScalarType::I32}, 0), any_lane(negation(check->condition))};
    // The greatest number wins, so the fault that is reported does not depend on the threads' order.
    stmt.kind = Atomic{AtomicOp::Max, word, integer(pool, {ScalarType::U32}, check->fault + 1)};
  });
  if (faults) kernel.buffers.push_back(faults);
  return faults != nullptr;
}

}  // namespace

void lower_checks(Module& module, const Target& /*target*/) {
  std::vector<bool> can_fault;
  for (Kernel& kernel : module.kernels) can_fault.push_back(lower_kernel_checks(kernel, *module.pool));
  for (Variant& variant : module.plan.variants) {
    for (Launch& launch : variant.launches) {
      if (can_fault[launch.kernel]) launch.buffers.push_back({BufferRef::Kind::Fault});
    }
  }
}

}  // namespace lanecast::ir
