#include <algorithm>

#include "ir/passes/emulation.h"
#include "ir/passes/emulation/lowering.h"
#include "ir/passes/emulation/shared_memory.h"
#include "support/fail.h"

namespace lanecast::ir {
namespace {

void check_workgroup(const Kernel& kernel, const Target& target) {
  std::int64_t threads = 1;
  for (int axis = 0; axis < 3; ++axis) {
    if (kernel.workgroup[axis] > target.max_workgroup[axis]) {
      fail(ErrorKind::Program, "kernel '{}' has {} threads along axis {} of its workgroup, but {} allows {}",
           kernel.name, kernel.workgroup[axis], "xyz"[axis], target.name, target.max_workgroup[axis]);
    }
    threads *= kernel.workgroup[axis];
  }
  if (threads > target.max_workgroup_threads) {
    fail(ErrorKind::Program, "kernel '{}' has {} threads in its workgroup, but {} allows {}", kernel.name, threads,
         target.name, target.max_workgroup_threads);
  }
}

bool uses_f64(const Kernel& kernel) {
  const auto is_f64 = [](Type type) { return type.scalar == ScalarType::F64; };
  return uses_type(kernel, is_f64) ||
         std::ranges::any_of(kernel.constants, [&](const Variable* constant) { return is_f64(constant->type); });
}

}  // namespace

void check_target_limits(Module& module, const Target& target) {
  for (const Kernel& kernel : module.kernels) {
    if (!target.float64 && uses_f64(kernel)) {
      fail(ErrorKind::Program, "kernel '{}' uses f64, which {} does not have; use f32, or another device", kernel.name,
           target.name);
    }
    check_workgroup(kernel, target);
    if (shared_bytes_used(kernel) > shared_bytes_allowed(target)) {
      fail(ErrorKind::Program, "kernel '{}' needs {} bytes of shared memory, but {} allows {}", kernel.name,
           shared_bytes_used(kernel), target.name, shared_bytes_allowed(target));
    }
  }
}

}  // namespace lanecast::ir
