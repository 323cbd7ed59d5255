#pragma once

#include <map>
#include <set>
#include <string>

#include "ir/writer.h"
#include "schedule/emit/emit.h"

namespace lanecast::schedule {

/// What the launches of one variant share.
struct VariantWriter {
  const Schedule& schedule;
  const Machine& machine;
  ir::Module& module;
  Variant variant = {};
  std::map<StageId, BufferRef> scratch = {};

  BufferRef home_of(StageId id);
};

/// Builds one kernel and its launch. Workgroups and their threads are both numbered along one axis.
class LaunchWriter {
 public:
  LaunchWriter(VariantWriter& variant, const ChosenLaunch& chosen);

  Graph& graph() const { return *variant_.schedule.graph; }
  const Machine& machine() const { return variant_.machine; }
  ir::Pool& pool() const { return *variant_.module.pool; }
  ir::Writer& code() { return code_; }
  ir::Kernel& kernel() { return kernel_; }
  int threads() const { return kernel_.workgroup[0]; }

  /// An `i32`.
  ir::Expr thread() const;
  /// Below `groups`, as a type that also holds `groups` × `threads`.
  ir::Expr workgroup() const { return workgroup_; }

  const ir::Buffer* source(StageId stage) { return buffer(stage, false); }
  const ir::Buffer* destination(StageId stage) { return buffer(stage, true); }
  const ir::Buffer* shared(std::string name, ScalarType element, std::int64_t elements);
  ir::Expr scalar(int input);
  /// A term of sizes, or a `Step`, computed by the host, as an `i64`.
  ir::Expr size(Term term);

  /// An input that it reads may be an output that it writes.
  bool may_alias() const { return !aliased_.empty(); }
  /// Adds the launch to the plan.
  void finish();

 private:
  const ir::Buffer* buffer(StageId stage, bool writable);
  void lay_out_grid(Term groups);

  VariantWriter& variant_;
  std::set<StageId> aliased_;
  ir::Kernel kernel_;
  Launch launch_;
  ir::Writer code_;
  ir::Expr workgroup_;
  ir::Expr in_grid_;
  std::map<StageId, const ir::Buffer*> buffers_;
  std::map<int, ir::Expr> scalars_;
  std::unordered_map<Term, ir::Expr> sizes_;
};

}  // namespace lanecast::schedule
