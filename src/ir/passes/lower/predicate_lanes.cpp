#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/build.h"
#include "ir/passes/lower.h"
#include "ir/passes/rewriting.h"

namespace lanecast::ir {
namespace {

/// `predicate`, and also `active`, for an access of this many lanes.
Expr restricted(Expr predicate, Expr active, int lanes) {
  const Expr guard = lanes == active->type.lanes ? active : any_lane(active);
  if (!predicate) return guard;
  return both(predicate, guard);
}

/// With no lane active a branch is skipped. Predicates alone cannot say that of a loop, which might never end.
bool has_loop(const Block& block) {
  bool found = false;
  for_each_stmt(block, [&](const Stmt& stmt) { found = found || stmt.as<For>() || stmt.as<While>(); });
  return found;
}

class LanePredicator {
 public:
  explicit LanePredicator(Pool& pool) : pool_(pool) {}

  /// Appends `block` to `out`, confined to the lanes of `active`. A null `active` is every lane.
  void append(Block block, Expr active, Block& out) {
    Rewriter guard_loads([&](Expr node, std::vector<Expr> operands) {
      if (const auto rebound = rebound_.find(node->variable); rebound != rebound_.end()) return rebound->second;
      if (node->op == Op::Load) operands[1] = restricted(operands[1], active, node->type.lanes);
      return unfolded::rebuild(node, std::move(operands));
    });
    for (Stmt& stmt : block) {
      if (active) {
        for (Expr* expr : expressions_of(stmt)) *expr = guard_loads(*expr);
        confine(stmt, active);
      }
      if (If* branch = stmt.as<If>(); branch && branch->condition->type.lanes > 1) {
        flatten(std::move(*branch), stmt.location, active, out);
        continue;
      }
      for (Block* inner : blocks_of(stmt)) append(std::exchange(*inner, {}), active, *inner);
      out.push_back(std::move(stmt));
    }
  }

 private:
  void confine(Stmt& stmt, Expr active) {
    if (Let* let = stmt.as<Let>()) {
      bound_under_[let->variable] = active;
      if (!let->variable->is_mutable) forget_promise(let->variable, let->value->facts);
    } else if (Assign* assign = stmt.as<Assign>()) {
      if (bound_under_[assign->variable] == active) return;
      const Expr guard = restricted({}, active, assign->variable->type.lanes);
      assign->value = select(guard, assign->value, use(pool_, assign->variable));
    } else if (Load* load = stmt.as<Load>()) {
      load->from.predicate = restricted(load->from.predicate, active, load->variable->type.lanes);
      forget_promise(load->variable, {});
    } else if (Store* store = stmt.as<Store>()) {
      store->to.predicate = restricted(store->to.predicate, active, store->value->type.lanes);
    } else if (Atomic* atomic = stmt.as<Atomic>()) {
      atomic->at.predicate = restricted(atomic->at.predicate, active, 1);
    } else if (Check* check = stmt.as<Check>()) {
      check->condition = either(negation(restricted({}, active, check->condition->type.lanes)), check->condition);
    }
  }

  /// A promise held in the lanes that took the branch, but now the others are computed too.
  void forget_promise(const Variable*& variable, std::optional<Facts> proven) {
    const Variable* fresh = pool_.variable(variable->name, variable->type, false, proven);
    rebound_.emplace(std::exchange(variable, fresh), unfolded::use(pool_, fresh));
  }

  void flatten(If branch, Location location, Expr active, Block& out) {
    // The condition is bound first, as the branches may assign to what it reads.
    const auto bind = [&](const char* name, Expr lanes) {
      const Variable* variable = pool_.variable(name, lanes->type);
      out.push_back({Let{variable, active ? both(active, lanes) : lanes}, location});
      return use(pool_, variable);
    };
    const auto append_branch = [&](Block block, Expr lanes) {
      if (!has_loop(block)) return append(std::move(block), lanes, out);
      If skip{any_lane(lanes), {}, {}};
      append(std::move(block), lanes, skip.then);
      out.push_back({std::move(skip), location});
    };
    const Expr taken = bind("taken", cast(ScalarType::Bool, branch.condition));
    append_branch(std::move(branch.then), taken);
    if (!branch.otherwise.empty()) append_branch(std::move(branch.otherwise), bind("not_taken", negation(taken)));
  }

  Pool& pool_;
  std::unordered_map<const Variable*, Expr> bound_under_;
  std::unordered_map<const Variable*, Expr> rebound_;
};

}  // namespace

void predicate_lanes(Module& module, const Target& /*target*/) {
  for (Kernel& kernel : module.kernels) {
    LanePredicator(*module.pool).append(std::exchange(kernel.body, {}), {}, kernel.body);
  }
}

}  // namespace lanecast::ir
