#pragma once

#include <map>
#include <string>

#include "ir/writer.h"
#include "schedule/planner.h"

namespace lanecast::schedule {

/// Builds one kernel and its launch. Workgroups and their threads are both numbered along one axis.
class LaunchWriter {
 public:
  /// The kernel is named after the program, the group and `role`, which may be empty. `groups` is a term of
  /// sizes; make it 0 for sizes that another launch serves.
  LaunchWriter(Planner& planner, const std::string& role, Term groups, int threads);

  Planner& planner() const { return planner_; }
  ir::Pool& pool() const { return *planner_.module().pool; }
  ir::Writer& code() { return code_; }
  ir::Kernel& kernel() { return kernel_; }
  Launch& launch() { return launch_; }
  int threads() const { return kernel_.workgroup[0]; }

  /// An `i32`.
  ir::Expr thread() const;
  /// Below `groups`, as a type that also holds `groups` × `threads`.
  ir::Expr workgroup() const { return workgroup_; }

  const ir::Buffer* source(StageId stage) { return buffer(stage, false); }
  const ir::Buffer* destination(StageId stage) { return buffer(stage, true); }
  const ir::Buffer* shared(std::string name, ScalarType element, std::int64_t elements);
  ir::Expr scalar(int input);
  /// A term of sizes, computed by the host, as an `i64`.
  ir::Expr size(Term term);

  /// Adds the launch to the plan. `operations`, a term of sizes, estimates its arithmetic. The bytes that it
  /// moves are taken to be those of its buffers, unless `launch().bytes` is set.
  void finish(Term operations);

 private:
  const ir::Buffer* buffer(StageId stage, bool writable);
  void lay_out_grid(Term groups);

  Planner& planner_;
  ir::Kernel kernel_;
  Launch launch_;
  ir::Writer code_;
  ir::Expr workgroup_;
  ir::Expr in_grid_;
  SizeExpr bytes_;
  std::map<StageId, const ir::Buffer*> buffers_;
  std::map<int, ir::Expr> scalars_;
  std::unordered_map<Term, ir::Expr> sizes_;
};

}  // namespace lanecast::schedule
