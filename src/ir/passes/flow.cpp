#include "ir/passes/flow.h"

#include <unordered_map>
#include <vector>

namespace lanecast::ir {
namespace {

NodeSet flood(const Block& body, bool toward_users, const NodeTest& is_start, const NodeTest& pass) {
  std::vector<Expr> pending;
  for_each_node(body, [&](Expr node) {
    if (is_start(node)) pending.push_back(node);
  });
  if (pending.empty()) return {};

  std::unordered_multimap<const Variable*, Expr> definitions;
  for_each_stmt(body, [&](const Stmt& stmt) {
    if (const Let* let = stmt.as<Let>()) definitions.emplace(let->variable, let->value);
    if (const Assign* assign = stmt.as<Assign>()) definitions.emplace(assign->variable, assign->value);
  });
  std::unordered_multimap<Expr, Expr> steps;
  const auto link = [&](Expr source, Expr user) {
    if (pass(toward_users ? user : source)) steps.emplace(toward_users ? source : user, toward_users ? user : source);
  };
  for_each_node(body, [&](Expr node) {
    for (const Expr operand : node->operands) link(operand, node);
    for (auto [each, end] = definitions.equal_range(node->variable); each != end; ++each) link(each->second, node);
  });

  NodeSet found;
  while (!pending.empty()) {
    const Expr node = pending.back();
    pending.pop_back();
    if (!found.insert(node).second) continue;
    for (auto [each, end] = steps.equal_range(node); each != end; ++each) pending.push_back(each->second);
  }
  return found;
}

}  // namespace

NodeSet downstream(const Block& body, const NodeTest& is_start, const NodeTest& pass) {
  return flood(body, true, is_start, pass);
}

NodeSet upstream(const Block& body, const NodeTest& is_start, const NodeTest& pass) {
  return flood(body, false, is_start, pass);
}

bool compares_floats(Expr node) {
  return info_of(node->op).typing == Typing::Comparison && is_float(node->operands[0]->type.scalar);
}

}  // namespace lanecast::ir
