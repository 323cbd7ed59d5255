// Follows what may differ between a workgroup's threads, through values and through control flow.

#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "ir/complaint.h"
#include "ir/verify/parts.h"

namespace lanecast::ir {
namespace {

/// A node, a variable, or a statement that stands for being inside its blocks.
using Vertex = const void*;

bool needs_every_thread(const Stmt& stmt) { return stmt.as<Barrier>() || stmt.as<Shuffle>(); }

class Divergence {
 public:
  explicit Divergence(const Kernel& kernel) {
    for_each_node(kernel.body, [&](Expr node) {
      for (Expr operand : node->operands) flows_[operand.get()].push_back(node.get());
      if (node->variable) flows_[node->variable].push_back(node.get());
      if (node->op == Op::LocalId && kernel.workgroup[node->bits] > 1) pending_.push_back(node.get());
    });
    connect(kernel.body, nullptr);
    while (!pending_.empty()) {
      const Vertex vertex = pending_.back();
      pending_.pop_back();
      if (!varying_.insert(vertex).second) continue;
      pending_.insert(pending_.end(), flows_[vertex].begin(), flows_[vertex].end());
    }
  }

  /// The first barrier or shuffle that only some threads may reach.
  const Stmt* first_offender() const {
    for (const auto& [stmt, around] : collective_) {
      if (varying_.contains(around)) return stmt;
    }
    return nullptr;
  }

 private:
  void connect(const Block& block, Vertex around) {
    for (const Stmt& stmt : block) {
      if (needs_every_thread(stmt)) collective_.emplace_back(&stmt, around);
      for (Expr expr : expressions_of(stmt)) flows_[expr.get()].push_back(&stmt);
      flows_[around].push_back(&stmt);
      for (const Variable* variable : variables_of(stmt)) flows_[&stmt].push_back(variable);
      if (const auto* assign = stmt.as<Assign>()) flows_[&stmt].push_back(assign->variable);
      const Load* load = stmt.as<Load>();
      if (stmt.as<Atomic>() || stmt.as<MatrixStmt>() || (load && load->from.buffer->space == Space::Private)) {
        pending_.push_back(&stmt);
      }
      for (const Block* inner : blocks_of(stmt)) connect(*inner, &stmt);
    }
  }

  std::unordered_map<Vertex, std::vector<Vertex>> flows_;
  std::vector<Vertex> pending_;
  std::unordered_set<Vertex> varying_;
  std::vector<std::pair<const Stmt*, Vertex>> collective_;
};

}  // namespace

void verify_uniformity(const Module& module, const Kernel& kernel) {
  bool is_collective = false;
  for_each_stmt(kernel.body, [&](const Stmt& stmt) { is_collective = is_collective || needs_every_thread(stmt); });
  if (!is_collective || kernel.workgroup == std::array{1, 1, 1}) return;
  if (const Stmt* stmt = Divergence(kernel).first_offender()) {
    complain(
        module, stmt->location, kernel.name,
        fmt::format("every thread must reach this {}, but a condition or a loop bound around it may differ between "
                    "threads: it depends on local_id, an atomic or private memory",
                    stmt->as<Barrier>() ? "barrier" : "shuffle"));
  }
}

}  // namespace lanecast::ir
