#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "ir/build.h"
#include "ir/facts.h"
#include "ir/passes/simplify.h"

namespace lanecast::ir {
namespace {

/// Folds expressions in the order of execution, carrying into them what is learnt of each variable.
class Folder {
 public:
  explicit Folder(Pool& pool) : pool_(pool) {}

  void fold_into(Block& out, Block block) {
    for (Stmt& stmt : block) {
      for (Expr* expr : expressions_of(stmt)) *expr = refolded(*expr);
      if (!is_kept(stmt, out)) continue;
      for (Block* inner : blocks_of(stmt)) fold_into(*inner, std::exchange(*inner, {}));
      out.push_back(std::move(stmt));
    }
  }

 private:
  Expr refolded(Expr root) {
    const auto is_new = [&](Expr node) { return !folded_.contains(node); };
    walk_nodes(root, is_new, [&](Expr node) {
      std::vector<Expr> operands = node->operands;
      for (Expr& operand : operands) operand = folded_.at(operand);
      const auto replaced = replacements_.find(node->variable);
      folded_[node] = replaced != replacements_.end() ? replaced->second : rebuild(node, std::move(operands));
    });
    return folded_.at(root);
  }

  /// What takes the place of a statement that is not kept goes to `out`.
  bool is_kept(Stmt& stmt, Block& out) {
    if (auto* let = stmt.as<Let>()) return is_kept(*let);
    if (auto* loop = stmt.as<For>()) return is_kept(*loop, stmt.location, out);
    if (auto* branch = stmt.as<If>()) {
      if (!constant_value(branch->condition)) return true;
      fold_into(out, std::move(is_true(branch->condition) ? branch->then : branch->otherwise));
      return false;
    }
    if (const auto* assign = stmt.as<Assign>()) return assign->value->variable != assign->variable;
    if (auto* load = stmt.as<Load>()) return may_happen(load->from, load->variable);
    if (auto* store = stmt.as<Store>()) return may_happen(store->to, nullptr);
    if (auto* atomic = stmt.as<Atomic>()) return may_happen(atomic->at, atomic->previous);
    if (const auto* loop = stmt.as<While>()) return !is_false(loop->condition);
    if (const auto* check = stmt.as<Check>()) return !is_true(check->condition);
    return true;
  }

  bool may_happen(Access& access, const Variable* result) {
    // The lanes after a scalar index must have indices that fit as well.
    const Facts& index = access.index->facts;
    if (narrows(access.index->type, {index.low, index.high + 15})) access.index = cast(ScalarType::I32, access.index);
    if (!is_false(access.predicate)) return true;
    if (result != nullptr) replacements_[result] = constant_bits(pool_, result->type, 0);
    return false;
  }

  bool is_kept(Let& let) {
    if (let.variable->is_mutable) return true;
    const Facts facts = known_of(let.variable, let.value->facts);
    const Expr source = let.value->op == Op::Cast ? let.value->operands[0] : Expr();
    const bool is_widened_name = source && is_name(source) && narrows(let.variable->type, facts) &&
                                 source->facts == facts && source->type.scalar == ScalarType::I32;
    if (let.value->op == Op::Constant || (is_name(let.value) && let.value->facts == facts) || is_widened_name) {
      replacements_[let.variable] = let.value;
      return false;
    }
    let.variable = rebound(let.variable, facts, narrows(let.variable->type, facts));
    let.value = cast(let.variable->type.scalar, let.value);
    return true;
  }

  bool is_kept(For& loop, Location location, Block& out) {
    const Facts& begin = loop.begin->facts;
    const Facts& end = loop.end->facts;
    const Facts& step = loop.step->facts;
    if (begin.low >= end.high) return false;
    if (begin.high < end.low && begin.low + step.low >= end.high) {
      Let only = {loop.variable, loop.begin};
      if (is_kept(only)) out.push_back({only, location});
      fold_into(out, std::move(loop.body));
      return false;
    }
    const Facts all = join(join(begin, step), {end.low, end.high + step.high});
    const Facts facts = known_of(loop.variable, loop_facts(loop.begin, loop.end, loop.step));
    loop.variable = rebound(loop.variable, facts, narrows(loop.variable->type, all));
    for (Expr* bound : {&loop.begin, &loop.end, &loop.step}) *bound = cast(loop.variable->type.scalar, *bound);
    return true;
  }

  static bool is_name(Expr expr) { return expr->op == Op::Variable && !expr->is_volatile; }

  static bool narrows(Type type, const Facts& facts) {
    return is_integer(type.scalar) && bit_width(type.scalar) == 64 && facts.fits(ScalarType::I32);
  }

  /// What was promised of the variable, and what is proven.
  static Facts known_of(const Variable* variable, const Facts& proven) {
    const Facts& promised = variable->facts;
    const Facts both = {std::max(promised.low, proven.low), std::min(promised.high, proven.high),
                        std::max(promised.zero_bits, proven.zero_bits)};
    // They contradict each other only in code that never runs.
    return both.low <= both.high ? tighten(both, variable->type.scalar) : proven;
  }

  const Variable* rebound(const Variable* variable, const Facts& facts, bool narrow) {
    if (!narrow && facts == variable->facts) return variable;
    const Type type = narrow ? variable->type.with_scalar(ScalarType::I32) : variable->type;
    const Variable* fresh = pool_.variable(variable->name, type, false, facts);
    replacements_[variable] = cast(variable->type.scalar, use(pool_, fresh));
    return fresh;
  }

  Pool& pool_;
  std::unordered_map<Expr, Expr> folded_;
  std::unordered_map<const Variable*, Expr> replacements_;
};

/// Finds the statements that something observable depends on, and removes the others.
class Liveness {
 public:
  explicit Liveness(const Block& body) {
    index(body, nullptr);
    while (!pending_.empty()) {
      const Stmt* stmt = pending_.back();
      pending_.pop_back();
      if (stmt != nullptr && live_.insert(stmt).second) need_inputs(*stmt);
    }
  }

  void sweep(Block& block) const {
    Block kept;
    for (Stmt& stmt : block) {
      if (!live_.contains(&stmt)) continue;
      for (Block* inner : blocks_of(stmt)) sweep(*inner);
      if (auto* atomic = stmt.as<Atomic>(); atomic && !read_.contains(atomic->previous)) atomic->previous = nullptr;
      kept.push_back(std::move(stmt));
    }
    block = std::move(kept);
  }

  bool uses(const Buffer* buffer) const { return buffers_.contains(buffer); }

 private:
  void index(const Block& block, const Stmt* parent) {
    for (const Stmt& stmt : block) {
      parents_[&stmt] = parent;
      for (const Variable* variable : variables_of(stmt)) writers_[variable].push_back(&stmt);
      if (const auto* assign = stmt.as<Assign>()) writers_[assign->variable].push_back(&stmt);
      const bool only_binds = stmt.as<Let>() || stmt.as<Assign>() || stmt.as<Load>() || stmt.as<Shuffle>();
      if (!only_binds && !stmt.as<If>() && !stmt.as<For>()) pending_.push_back(&stmt);
      for (const Block* inner : blocks_of(stmt)) index(*inner, &stmt);
    }
  }

  void need_inputs(const Stmt& stmt) {
    pending_.push_back(parents_.at(&stmt));
    if (const auto* load = stmt.as<Load>()) buffers_.insert(load->from.buffer);
    if (const auto* store = stmt.as<Store>()) buffers_.insert(store->to.buffer);
    if (const auto* atomic = stmt.as<Atomic>()) buffers_.insert(atomic->at.buffer);
    if (const auto* matrix = stmt.as<MatrixStmt>()) buffers_.insert(matrix->buffers.begin(), matrix->buffers.end());
    const auto is_new = [&](Expr node) { return seen_.insert(node).second; };
    for (Expr root : expressions_of(stmt)) {
      walk_nodes(root, is_new, [&](Expr node) {
        if (node->op == Op::Load) buffers_.insert(node->buffer);
        if (node->op != Op::Variable) return;
        read_.insert(node->variable);
        const std::vector<const Stmt*>& writers = writers_[node->variable];
        pending_.insert(pending_.end(), writers.begin(), writers.end());
      });
    }
  }

  std::unordered_map<const Stmt*, const Stmt*> parents_;
  std::unordered_map<const Variable*, std::vector<const Stmt*>> writers_;
  std::vector<const Stmt*> pending_;
  std::unordered_set<const Stmt*> live_;
  std::unordered_set<Expr> seen_;
  std::unordered_set<const Variable*> read_;
  std::unordered_set<const Buffer*> buffers_;
};

}  // namespace

void simplify(Module& module, const Target& /*target*/) {
  for (Kernel& kernel : module.kernels) {
    Folder(*module.pool).fold_into(kernel.body, std::exchange(kernel.body, {}));
    const Liveness liveness(kernel.body);
    liveness.sweep(kernel.body);
    std::erase_if(kernel.locals, [&](const Buffer* buffer) { return !liveness.uses(buffer); });
  }
}

}  // namespace lanecast::ir
