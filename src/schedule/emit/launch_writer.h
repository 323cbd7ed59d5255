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

  /// A stage's buffer at the steps where each of these formulas is odd or not, as told.
  struct Home {
    BufferRef buffer;
    std::vector<std::pair<SizeExpr, bool>> parities = {};
  };
  std::vector<Home> homes_of(StageId id);
  BufferRef own_buffer(StageId id);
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

  /// From here on it does the work of that workgroup of another launch, whose shared memory it may use again.
  void begin_part(ir::Expr workgroup);

  const ir::Buffer* source(StageId stage) { return buffer(stage); }
  /// For a `Load` at that offset. A small table may then lie in the code.
  const ir::Buffer* source(StageId id, Term offset);
  const ir::Buffer* destination(StageId stage) { return buffer(stage); }
  const ir::Buffer* shared(std::string name, ScalarType element, std::int64_t elements);
  ir::Expr scalar(int input);
  /// A term of sizes, or a `Step`, computed by the host, as an `i64`.
  ir::Expr size(Term term);

  /// An input that it reads may be an output that it writes.
  bool may_alias() const { return !aliased_.empty(); }
  /// Adds the launch to the plan, once for each way in which its buffers may lie.
  void finish();

 private:
  const ir::Buffer* buffer(StageId stage);
  /// The same for stages that share a buffer throughout a launch.
  StageId buffer_key(StageId stage) const;
  void lay_out_grid(Term groups);

  VariantWriter& variant_;
  std::set<StageId> aliased_;
  std::set<StageId> written_;
  std::vector<StageId> bound_;  ///< For each of the kernel's buffers.
  std::vector<const ir::Buffer*> free_shared_;
  ir::Kernel kernel_;
  Launch launch_;
  ir::Writer code_;
  ir::Expr workgroup_;
  ir::Expr in_grid_;
  std::map<StageId, const ir::Buffer*> buffers_;
  std::map<StageId, const ir::Buffer*> tables_;
  std::map<int, ir::Expr> scalars_;
  std::unordered_map<Term, ir::Expr> sizes_;
};

}  // namespace lanecast::schedule
