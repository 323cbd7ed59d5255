

#include "ir/complaint.h"
#include "ir/matrix_hooks.h"
#include "ir/needs.h"
#include "ir/passes/emulate.h"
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

}  // namespace

void check_target_limits(Module& module, const Target& target) {
  for (const Kernel& kernel : module.kernels) {
    if (!target.float64 && uses_f64(kernel)) {
      fail(ErrorKind::Program, "kernel '{}' uses f64, which {} does not have; use f32, or another device", kernel.name,
           target.name);
    }
    check_workgroup(kernel, target);
    for_each_stmt(kernel.body, [&](const Stmt& stmt) {
      if (const auto* matrix = stmt.as<MatrixStmt>())
        placed(module, stmt.location, kernel.name, [&] { verify_matrix_legal(*matrix, kernel, target); });
    });
    if (shared_bytes_used(kernel) > shared_bytes_allowed(target)) {
      fail(ErrorKind::Program, "kernel '{}' needs {} bytes of shared memory, but {} allows {}", kernel.name,
           shared_bytes_used(kernel), target.name, shared_bytes_allowed(target));
    }
  }
}

}  // namespace lanecast::ir
