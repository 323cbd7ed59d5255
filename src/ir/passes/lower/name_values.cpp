// Two walks in the same order. The first finds each evaluation of a node and counts who uses it; the second builds
// the trees, and binds those evaluations that deserve a name.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/passes/lower.h"
#include "ir/passes/rewriting.h"

namespace lanecast::ir {
namespace {

/// About as many operations as read well on one line.
constexpr int kLargestTree = 7;

bool is_leaf(Expr node) { return node->op == Op::Constant || node->op == Op::Variable; }

/// Naming lanes of a value, or copies of it, costs nothing, so it is the value that gets a name.
bool is_view(Expr node) {
  if (node->op == Op::Broadcast) return true;
  return node->op == Op::Slice && node->operands[0]->op != Op::Slice && node->operands[0]->op != Op::Broadcast;
}

/// Whether the node, written out as a tree, needs no name and at most `budget` operations.
bool fits_inline(Expr node, int& budget) {
  if (is_leaf(node)) return true;
  if (node->op == Op::Load || --budget < 0) return false;
  return std::all_of(node->operands.begin(), node->operands.end(),
                     [&](Expr operand) { return fits_inline(operand, budget); });
}

bool is_large(Expr node) {
  int budget = kLargestTree;
  return !fits_inline(node, budget);
}

/// Words that a program's own names are unlikely to be, so that those keep theirs.
std::string_view result_of(Op op) {
  switch (op) {
    case Op::Add: return "added";
    case Op::Sub: return "subtracted";
    case Op::Mul: return "multiplied";
    case Op::Fma: return "fused";
    case Op::Div:
    case Op::FloorDiv:
    case Op::NativeDiv: return "divided";
    case Op::Mod:
    case Op::NativeRem: return "left_over";
    case Op::Negate: return "negated";
    case Op::Abs: return "magnitude";
    case Op::Min:
    case Op::NativeMin: return "lesser";
    case Op::Max:
    case Op::NativeMax: return "greater";
    case Op::Select:
    case Op::MaskSelect: return "chosen";
    case Op::BitAnd: return "kept_bits";
    case Op::BitOr: return "set_bits";
    case Op::BitXor:
    case Op::BitNot: return "flipped";
    case Op::NativeShiftLeft:
    case Op::NativeShiftRight: return "shifted";
    case Op::Cast:
    case Op::NativeFloatToInt: return "converted";
    case Op::Bitcast: return "recast";
    case Op::Concat:
    case Op::Slice: return "lanes";
    case Op::UnpackF16: return "floats";
    case Op::MulSubF16:
    case Op::MulSubBf16:
    case Op::PackBf16:
    case Op::PackF16: return "halves";
    default: return {};
  }
}

/// `indexed` is the buffer whose index the node is, or null.
std::string name_for(Expr node, const Buffer* indexed) {
  if (node->op == Op::Bitcast && node->operands[0]->op == Op::Load) return node->operands[0]->buffer->name + "_bits";
  if (node->op == Op::Load) return node->buffer->name + "_value";
  if (node->op == Op::LocalId) return std::string("local_") + "xyz"[node->bits];
  if (node->op == Op::GroupId) return std::string("group_") + "xyz"[node->bits];
  if (indexed != nullptr) return indexed->name + "_at";
  if (node->type.scalar == ScalarType::Bool) return "holds";
  if (is_signed(node->type.scalar) && node->facts.within(-1, 0)) return "mask";
  if (const std::string_view word = result_of(node->op); !word.empty()) return std::string(word);
  const std::string_view function = name_of(node->op);
  return std::string(function.substr(function.find('_') + 1)) + "_value";
}

class ValueNamer {
 public:
  explicit ValueNamer(Pool& pool) : pool_(pool) {}

  void count(const Block& block) {
    const std::size_t outer = scope_log_.size();
    for (const Stmt& stmt : block) {
      const bool repeats = stmt.as<While>() != nullptr;
      for (const Expr expr : expressions_of(stmt)) roots_.push_back(count(expr, !repeats));
      if (const Load* load = stmt.as<Load>()) indices_.emplace(load->from.index, load->from.buffer);
      if (const Store* store = stmt.as<Store>()) indices_.emplace(store->to.index, store->to.buffer);
      if (repeats || stmt.as<For>() || stmt.as<Assign>()) ++epoch_;
      for (const Block* inner : blocks_of(stmt)) count(*inner);
    }
    for (; scope_log_.size() > outer; scope_log_.pop_back()) in_scope_.erase(scope_log_.back());
  }

  void name(Block& block) {
    Block out;
    for (Stmt& stmt : block) {
      const Site site{out, stmt.location};
      if (Let* let = stmt.as<Let>(); let && !let->variable->is_mutable) {
        if (!name_let(*let, site)) continue;
      } else {
        for (Expr* expr : expressions_of(stmt)) *expr = build(roots_[next_root_++], site, Place::Root);
      }
      if (For* loop = stmt.as<For>()) {
        // The bounds are evaluated once.
        if (loop->end->is_volatile) loop->end = bind("end", loop->end, site);
        if (loop->step->is_volatile) loop->step = bind("stride", loop->step, site);
      }
      for (Block* inner : blocks_of(stmt)) name(*inner);
      out.push_back(std::move(stmt));
    }
    block = std::move(out);
  }

 private:
  /// One evaluation of a node.
  struct Value {
    Expr node;
    std::vector<int> operands;
    int epoch = 0;
    int uses = 1;
    Expr built = {};
    int tree_size = 0;
  };

  /// Where new `Let`s go.
  struct Site {
    Block& block;
    Location location;
  };

  enum class Place : std::uint8_t { Operand, UnderBitcast, Root, NamedByCaller };

  int count(Expr node, bool share) {
    const bool remember = share && !is_leaf(node) && !is_view(node);
    if (const auto known = in_scope_.find(node); remember && known != in_scope_.end()) {
      Value& value = values_[known->second];
      if (!node->is_volatile || value.epoch == epoch_) {
        ++value.uses;
        return known->second;
      }
    }
    if (node->op == Op::Load) indices_.emplace(node->operands[0], node->buffer);
    std::vector<int> operands;
    for (const Expr operand : node->operands) operands.push_back(count(operand, share));
    const auto index = static_cast<int>(values_.size());
    values_.push_back({node, std::move(operands), epoch_});
    if (remember) {
      in_scope_[node] = index;
      scope_log_.push_back(node);
    }
    return index;
  }

  Expr bind(std::string name, Expr value, const Site& site) {
    const Variable* variable = pool_.variable(std::move(name), value->type, false, value->facts);
    site.block.push_back({Let{variable, value}, site.location});
    return unfolded::use(pool_, variable);
  }

  /// The statement's own variable names its value, and gains what is known of that: alignment above all.
  /// Returns false if the statement would only give a variable a second name.
  bool name_let(Let& let, const Site& site) {
    const int root = roots_[next_root_++];
    const bool is_first_use = !values_[root].built;
    let.value = build(root, site, Place::NamedByCaller);
    const Variable& old = *let.variable;
    const Facts& known = let.value->facts;
    const Facts facts{std::max(old.facts.low, known.low), std::min(old.facts.high, known.high),
                      std::max(old.facts.zero_bits, known.zero_bits)};
    if (let.value->op == Op::Variable && !let.value->is_volatile && facts == known) {
      refined_.emplace(&old, let.value->variable);
      return false;
    }
    if (is_integer(old.type.scalar) && facts.low <= facts.high) {
      let.variable = pool_.variable(old.name, old.type, false, facts);
      refined_.emplace(&old, let.variable);
    }
    if (is_first_use) {
      values_[root].built = unfolded::use(pool_, let.variable);
      values_[root].tree_size = 0;
    }
    return true;
  }

  Expr build(int index, const Site& site, Place place) {
    Value& value = values_[index];
    const Expr node = value.node;
    if (value.built) return value.built;
    if (const auto refined = refined_.find(node->variable); refined != refined_.end()) {
      return unfolded::use(pool_, refined->second);
    }
    if (is_leaf(node)) return node;

    std::vector<Expr> operands;
    value.tree_size = is_view(node) ? 0 : 1;
    for (const int operand : value.operands) {
      const bool fuses = node->op == Op::Bitcast && values_[operand].node->op == Op::Load;
      operands.push_back(build(operand, site, fuses ? Place::UnderBitcast : Place::Operand));
      value.tree_size += values_[operand].tree_size;
    }
    value.built = unfolded::rebuild(node, std::move(operands));

    const bool loads = node->op == Op::Load || (node->op == Op::Bitcast && value.built->operands[0]->op == Op::Load);
    const bool deserves_name = value.uses > 1 || (loads && place != Place::UnderBitcast) ||
                               (place == Place::Operand && value.tree_size > kLargestTree);
    if (deserves_name && place != Place::NamedByCaller) {
      value.built = bind(name_for(value.built, indices_[node]), value.built, site);
      value.tree_size = 0;
    }
    return value.built;
  }

  Pool& pool_;
  std::vector<Value> values_;
  std::vector<int> roots_;  ///< Every statement's expressions, in the order of the walk.
  std::size_t next_root_ = 0;
  std::unordered_map<Expr, int> in_scope_;
  std::vector<Expr> scope_log_;
  std::unordered_map<Expr, const Buffer*> indices_;
  /// Moves on wherever a mutable variable may change, which ends the reuse of volatile values.
  int epoch_ = 0;
  std::unordered_map<const Variable*, const Variable*> refined_;
};

}  // namespace

void name_values(Module& module, const Target& /*target*/) {
  for (Kernel& kernel : module.kernels) {
    hoist_loop_conditions(kernel.body, is_large);
    ValueNamer namer(*module.pool);
    namer.count(kernel.body);
    namer.name(kernel.body);
  }
}

}  // namespace lanecast::ir
