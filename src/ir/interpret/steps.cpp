#include "ir/interpret/steps.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace lanecast::ir::interpreter {
namespace {

class StepMaker {
 public:
  Steps run(const Kernel& kernel) {
    Steps steps;
    for (const Variable* constant : kernel.constants) steps.constants.push_back(bind(constant));
    steps.body = block(kernel.body);
    steps.words = most_words_;
    return steps;
  }

 private:
  Register allocate(Type type) {
    const Register first = std::exchange(words_, words_ + type.lanes);
    most_words_ = std::max(most_words_, words_);
    return first;
  }

  Register bind(const Variable* variable) { return variables_[variable] = allocate(variable->type); }

  Register evaluate(Expr root, Step& step) {
    const auto is_new = [&](Expr node) { return !known_.contains(node); };
    walk_nodes(root, is_new, [&](Expr node) {
      (node->is_volatile ? statement_nodes_ : scope_nodes_).push_back(node);
      if (node->op == Op::Variable) {
        known_[node] = variables_.at(node->variable);
        return;
      }
      Evaluation evaluation = {node, allocate(node->type)};
      for (Expr operand : node->operands) evaluation.operands.push_back(known_.at(operand));
      known_[node] = evaluation.result;
      step.evaluations.push_back(std::move(evaluation));
    });
    return known_.at(root);
  }

  void forget(std::vector<Expr>& nodes, std::size_t keep) {
    for (; nodes.size() > keep; nodes.pop_back()) known_.erase(nodes.back());
  }

  std::vector<Step> block(const Block& statements) {
    const std::size_t outer_nodes = scope_nodes_.size();
    const std::size_t outer_words = words_;
    std::vector<Step> steps;
    for (const Stmt& stmt : statements) steps.push_back(statement(stmt));
    forget(scope_nodes_, outer_nodes);
    words_ = outer_words;
    return steps;
  }

  Step statement(const Stmt& stmt) {
    Step step = {&stmt};
    for (Expr expr : expressions_of(stmt)) step.operands.push_back(evaluate(expr, step));
    forget(statement_nodes_, 0);
    for (const Variable* variable : variables_of(stmt)) step.results.push_back(bind(variable));
    if (const auto* assign = stmt.as<Assign>()) step.results.push_back(variables_.at(assign->variable));
    // Under a per-lane `if` a load gives only the lanes that take it, so nothing carries over from outside.
    const If* branch = stmt.as<If>();
    const bool per_lane = branch && branch->condition->type.lanes > 1;
    std::unordered_map<Expr, Register> outside;
    if (per_lane) known_.swap(outside);
    for (const Block* inner : blocks_of(stmt)) step.blocks.push_back(block(*inner));
    if (per_lane) known_.swap(outside);
    return step;
  }

  std::unordered_map<const Variable*, Register> variables_;
  std::unordered_map<Expr, Register> known_;
  std::vector<Expr> scope_nodes_;      ///< Known until their block ends.
  std::vector<Expr> statement_nodes_;  ///< Known until their statement ends.
  std::size_t words_ = 0;
  std::size_t most_words_ = 0;
};

}  // namespace

Steps lay_out_steps(const Kernel& kernel) { return StepMaker().run(kernel); }

}  // namespace lanecast::ir::interpreter
