#include "ir/stmt.h"

#include <algorithm>
#include <memory_resource>
#include <type_traits>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace lanecast::ir {
namespace {

/// Pointers to a statement's own expressions, as constant as the statement.
template <typename Statement>
auto own_expressions(Statement& stmt) {
  std::vector<std::conditional_t<std::is_const_v<Statement>, const Expr*, Expr*>> found;
  const auto add = [&](auto&... expressions) { ((expressions ? found.push_back(&expressions) : void()), ...); };
  if (auto* let = std::get_if<Let>(&stmt.kind)) add(let->value);
  if (auto* assign = std::get_if<Assign>(&stmt.kind)) add(assign->value);
  if (auto* load = std::get_if<Load>(&stmt.kind)) add(load->from.index, load->from.predicate);
  if (auto* store = std::get_if<Store>(&stmt.kind)) add(store->to.index, store->to.predicate, store->value);
  if (auto* atomic = std::get_if<Atomic>(&stmt.kind)) {
    add(atomic->at.index, atomic->at.predicate, atomic->value, atomic->expected);
  }
  if (auto* branch = std::get_if<If>(&stmt.kind)) add(branch->condition);
  if (auto* loop = std::get_if<For>(&stmt.kind)) add(loop->begin, loop->end, loop->step);
  if (auto* loop = std::get_if<While>(&stmt.kind)) add(loop->condition);
  if (auto* shuffle = std::get_if<Shuffle>(&stmt.kind)) add(shuffle->value, shuffle->source);
  if (auto* check = std::get_if<Check>(&stmt.kind)) add(check->condition, check->value);
  if (auto* matrix = std::get_if<MatrixStmt>(&stmt.kind)) {
    for (auto& operand : matrix->operands) add(operand);
  }
  return found;
}

template <typename Pointer, typename Statement>
std::vector<Pointer> own_blocks(Statement& stmt) {
  if (auto* branch = std::get_if<If>(&stmt.kind)) return {&branch->then, &branch->otherwise};
  if (auto* loop = std::get_if<For>(&stmt.kind)) return {&loop->body};
  if (auto* loop = std::get_if<While>(&stmt.kind)) return {&loop->body};
  return {};
}

}  // namespace

std::vector<Expr*> expressions_of(Stmt& stmt) { return own_expressions(stmt); }

std::vector<Expr> expressions_of(const Stmt& stmt) {
  std::vector<Expr> expressions;
  for (const Expr* expr : own_expressions(stmt)) expressions.push_back(*expr);
  return expressions;
}

std::vector<Block*> blocks_of(Stmt& stmt) { return own_blocks<Block*>(stmt); }
std::vector<const Block*> blocks_of(const Stmt& stmt) { return own_blocks<const Block*>(stmt); }

std::vector<const Variable*> variables_of(const Stmt& stmt) {
  if (const auto* let = stmt.as<Let>()) return {let->variable};
  if (const auto* load = stmt.as<Load>()) return {load->variable};
  if (const auto* loop = stmt.as<For>()) return {loop->variable};
  if (const auto* shuffle = stmt.as<Shuffle>()) return {shuffle->variable};
  if (const auto* atomic = stmt.as<Atomic>(); atomic && atomic->previous) return {atomic->previous};
  if (const auto* matrix = stmt.as<MatrixStmt>()) return matrix->results;
  return {};
}

void for_each_stmt(Block& block, const std::function<void(Stmt&)>& visit) {
  for (Stmt& stmt : block) {
    visit(stmt);
    for (Block* inner : blocks_of(stmt)) for_each_stmt(*inner, visit);
  }
}

void for_each_stmt(const Block& block, const std::function<void(const Stmt&)>& visit) {
  for (const Stmt& stmt : block) {
    visit(stmt);
    for (const Block* inner : blocks_of(stmt)) for_each_stmt(*inner, visit);
  }
}

void walk_nodes(Expr root, const std::function<bool(Expr)>& enter, const std::function<void(Expr)>& leave) {
  if (!enter(root)) return;
  std::vector<std::pair<Expr, std::size_t>> path = {{root, 0}};
  while (!path.empty()) {
    const Expr node = path.back().first;
    const std::size_t next = path.back().second++;
    if (next == node->operands.size()) {
      path.pop_back();
      leave(node);
    } else if (enter(node->operands[next])) {
      path.emplace_back(node->operands[next], 0);
    }
  }
}

void for_each_node(const Block& block, const std::function<void(Expr)>& visit) {
  std::pmr::monotonic_buffer_resource arena;
  std::pmr::unordered_set<Expr> seen(&arena);
  const std::function<bool(Expr)> is_new = [&](Expr node) { return seen.insert(node).second; };
  for_each_stmt(block, [&](const Stmt& stmt) {
    for (const Expr* root : own_expressions(stmt)) walk_nodes(*root, is_new, visit);
  });
}

void rewrite_nodes(Block& block, const std::function<Expr(Expr, std::vector<Expr>)>& rewrite) {
  std::pmr::monotonic_buffer_resource arena;
  std::pmr::unordered_map<Expr, Expr> replacements(&arena);
  const std::function<bool(Expr)> is_new = [&](Expr node) { return !replacements.contains(node); };
  const std::function<void(Expr)> replace = [&](Expr node) {
    std::vector<Expr> operands = node->operands;
    for (Expr& operand : operands) operand = replacements.at(operand);
    replacements.emplace(node, rewrite(node, std::move(operands)));
  };
  for_each_stmt(block, [&](Stmt& stmt) {
    for (Expr* root : own_expressions(stmt)) {
      walk_nodes(*root, is_new, replace);
      *root = replacements.at(*root);
    }
  });
}

Facts loop_facts(Expr begin, Expr end, Expr step) {
  Facts facts = {begin->facts.low, end->facts.high - 1, std::min(begin->facts.zero_bits, step->facts.zero_bits)};
  const WideInt multiple = WideInt{1} << std::min(facts.zero_bits, 64);
  facts.high = std::max(facts.low, facts.high & -multiple);
  return facts;
}

}  // namespace lanecast::ir
