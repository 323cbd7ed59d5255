#include <algorithm>
#include <cstddef>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/maths/maths.h"
#include "ir/needs.h"
#include "ir/passes/flow.h"
#include "ir/passes/lower.h"
#include "ir/passes/passes.h"
#include "ir/passes/rewriting.h"
#include "ir/writer.h"

namespace lanecast::ir {
namespace {

Expr expand(Op op, const std::vector<Expr>& operands, const Target& target, const maths::RareBranch& branch) {
  const Expr x = operands.front();
  switch (op) {
    case Op::Div: return maths::divide(x, operands[1], target);
    case Op::FloorDiv: return maths::floor_divide(x, operands[1], target, branch);
    case Op::Mod: return maths::modulo(x, operands[1], target, branch);
    case Op::Sqrt: return maths::sqrt(x, target);
    case Op::Rsqrt: return maths::rsqrt(x, target);
    case Op::Exp: return maths::exp(x, target);
    case Op::Exp2: return maths::exp2(x, target);
    case Op::Expm1: return maths::expm1(x, target);
    case Op::Log: return maths::log(x, target);
    case Op::Log2: return maths::log2(x, target);
    case Op::Log1p: return maths::log1p(x, target);
    case Op::Sin: return maths::sin(x, target, branch);
    case Op::Cos: return maths::cos(x, target, branch);
    case Op::Tan: return maths::tan(x, target, branch);
    case Op::Asin: return maths::asin(x, target);
    case Op::Acos: return maths::acos(x, target);
    case Op::Atan: return maths::atan(x, target);
    case Op::Atan2: return maths::atan2(x, operands[1], target);
    case Op::Tanh: return maths::tanh(x, target);
    case Op::Sigmoid: return maths::sigmoid(x, target);
    case Op::Erf: return maths::erf(x, target);
    default: return maths::pow(x, operands[1], target);
  }
}

bool divides_floats(Expr node) {
  return (node->op == Op::FloorDiv || node->op == Op::Mod) && is_float(node->type.scalar);
}
bool is_maths(Expr node) {
  return node->op == Op::Div || (node->op >= Op::Sqrt && node->op <= Op::Pow) || divides_floats(node);
}
bool may_branch(Expr node) {
  return node->op == Op::Sin || node->op == Op::Cos || node->op == Op::Tan || divides_floats(node);
}

/// OpenCL C is read by people, so it calls long functions by name. The workarounds follow values, and cannot through
/// a call.
bool has_routines(const Target& target) {
  return target.format == CodeFormat::OpenClC && target.faults == DriverFaults();
}

/// The nodes to leave for `define_routines`. Some forms for constant operands are short, and a sine and a cosine of one
/// angle share most of their work.
NodeSet calls_in(const Block& body) {
  NodeSet calls;
  std::unordered_map<Expr, Expr> by_angle;
  for_each_node(body, [&](Expr node) {
    const bool is_short = node->op == Op::Div || node->op == Op::Sqrt || node->op == Op::Rsqrt;
    if (!is_maths(node) || is_short || node->operands.back()->op == Op::Constant) return;
    const bool turns = node->op == Op::Sin || node->op == Op::Cos;
    if (turns && !by_angle.emplace(node->operands[0], node).second) {
      calls.erase(by_angle.at(node->operands[0]));
    } else {
      calls.insert(node);
    }
  });
  return calls;
}

/// A branch is a statement before the one that needs its values, so what is built on them is known only in that block.
class MathsLowering {
 public:
  MathsLowering(Pool& pool, const Target& target, NodeSet calls)
      : pool_(pool), target_(target), calls_(std::move(calls)) {}

  void lower(Block& block) {
    const std::size_t outer = scope_log_.size();
    Block out;
    out.reserve(block.size());
    for (Stmt& stmt : block) {
      Writer writer(pool_, out);
      for (Expr* expr : expressions_of(stmt)) *expr = lowered(*expr, writer);
      for (const Expr node : std::exchange(statement_log_, {})) known_.erase(node);
      for (Block* inner : blocks_of(stmt)) lower(*inner);
      out.push_back(std::move(stmt));
    }
    block = std::move(out);
    for (; scope_log_.size() > outer; scope_log_.pop_back()) known_.erase(scope_log_.back());
  }

 private:
  struct Known {
    Expr value;
    bool needs_branch = false;
  };

  void remember(Expr node, Known known) {
    known_.emplace(node, known);
    if (known.needs_branch) (node->is_volatile ? statement_log_ : scope_log_).push_back(node);
  }

  Expr lowered(Expr root, Writer& out) {
    const maths::RareBranch branch = [&](Expr is_rare, std::vector<Expr> rare, std::vector<Expr> usual) {
      return branch_on(is_rare, std::move(rare), std::move(usual), out);
    };
    const auto is_new = [&](Expr node) { return !known_.contains(node); };
    walk_nodes(root, is_new, [&](Expr node) {
      std::vector<Expr> operands = node->operands;
      bool needs_branch = may_branch(node);
      for (Expr& operand : operands) {
        const Known& known = known_.at(operand);
        operand = known.value;
        needs_branch = needs_branch || known.needs_branch;
      }
      if (!is_maths(node)) return remember(node, {rebuild(node, std::move(operands)), needs_branch});
      const ScalarType type = node->type.scalar;
      for (Expr& operand : operands) operand = cast(type == ScalarType::F64 ? type : ScalarType::F32, operand);
      const Expr result =
          calls_.contains(node) ? call(node->op, operands) : expand(node->op, operands, target_, branch);
      remember(node, {cast(type, result), needs_branch});
    });
    return known_.at(root).value;
  }

  /// A sine and a cosine of one angle share their branch, which is found again by the choices that it stands for.
  std::vector<Expr> branch_on(Expr is_rare, std::vector<Expr> rare, std::vector<Expr> usual, Writer& out) {
    std::vector<Expr> choices;
    for (std::size_t n = 0; n < rare.size(); ++n) choices.push_back(select(is_rare, rare[n], usual[n]));
    if (constant_value(is_rare)) return choices;
    if (std::ranges::all_of(choices, [&](Expr choice) { return known_.contains(choice); })) {
      for (Expr& choice : choices) choice = known_.at(choice).value;
      return choices;
    }
    for (Expr& value : usual) value = out.var(is_float(value->type.scalar) ? "reduced" : "quarters", value);
    // A CPU's compiler would branch on each lane.
    Expr halves = is_rare;
    for (int lanes = halves->type.lanes; target_.cpu && lanes % 2 == 0; lanes /= 2) {
      halves = either(slice(halves, 0, lanes / 2), slice(halves, lanes / 2, lanes / 2));
    }
    out.when(any_lane(halves), [&] {
      // All are evaluated before any is assigned, so that they share their steps.
      for (Expr& value : rare) value = out.let("extreme", value);
      for (std::size_t n = 0; n < rare.size(); ++n) out.assign(usual[n], select(is_rare, rare[n], usual[n]));
    });
    for (std::size_t n = 0; n < rare.size(); ++n) {
      usual[n] = out.let(usual[n]->variable->name, usual[n]);
      remember(choices[n], {usual[n], true});
    }
    return usual;
  }

  Pool& pool_;
  const Target& target_;
  NodeSet calls_;
  std::unordered_map<Expr, Known> known_;
  std::vector<Expr> scope_log_;
  std::vector<Expr> statement_log_;  ///< Those that read a mutable variable.
};

bool has_branches(Expr condition) {
  bool found = false;
  for_each_node({{While{condition, {}}}}, [&](Expr node) { found = found || may_branch(node); });
  return found;
}

Routine routine_for(Expr node, const Module& caller, const Target& target) {
  Pool& pool = *caller.pool;
  Routine routine = {node->op, node->type, {}, {.name = std::string(name_of(node->op))}};
  std::vector<Expr> operands;
  for (std::size_t place = 0; place < node->operands.size(); ++place) {
    operands.push_back(use(pool, routine.parameters.emplace_back(pool.variable(place == 0 ? "a" : "b", node->type))));
  }
  const Buffer* result = pool.buffer({.name = "result", .element = node->type.scalar, .writable = true});
  routine.kernel.buffers = {result};
  Writer(pool, routine.kernel.body).store({result, integer(pool, {ScalarType::I32}, 0), {}}, call(node->op, operands));
  MathsLowering(pool, target, {}).lower(routine.kernel.body);

  Module alone = {.pool = caller.pool, .source = {}, .plan = {}, .kernels = {std::move(routine.kernel)}};
  legalise(alone, target);
  routine.kernel = std::move(alone.kernels.front());
  return routine;
}

}  // namespace

void lower_maths(Module& module, const Target& target) {
  for (Kernel& kernel : module.kernels) {
    hoist_loop_conditions(kernel.body, has_branches);
    MathsLowering(*module.pool, target, has_routines(target) ? calls_in(kernel.body) : NodeSet()).lower(kernel.body);
  }
}

void define_routines(Module& module, const Target& target) {
  if (!has_routines(target)) return;
  for (const Kernel& kernel : module.kernels) {
    for_each_node(kernel.body, [&](Expr node) {
      if (!is_maths(node) || node->op == Op::Div || node->op == Op::Sqrt || find_routine(module, node)) return;
      module.routines.push_back(routine_for(node, module, target));
    });
  }
}

}  // namespace lanecast::ir
