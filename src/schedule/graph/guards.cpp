#include "schedule/graph/guards.h"

#include <optional>

namespace lanecast::schedule {
namespace {

using frontend::NodeId;
using frontend::Op;

constexpr int kUnused = -1;

/// What `node`'s condition must be for it to need this operand, if the operand is guarded.
std::optional<bool> needed_when(const frontend::Node& node, std::size_t operand) {
  if (node.op == Op::ReadOr && operand + 1 == node.operands.size()) return false;
  if (operand == 0) return std::nullopt;
  if (node.op == Op::Where) return operand == 1;
  if (node.op == Op::And || node.op == Op::Or) return node.op == Op::And;
  return std::nullopt;
}

void note_use(Guards& guards, NodeId node, int guard) {
  int& shared = guards.of_node[node];
  if (shared == kUnused) shared = guard;
  while (shared != guard) {
    int& deeper = guards.tree[shared].depth > guards.tree[guard].depth ? shared : guard;
    deeper = guards.tree[deeper].parent;
  }
}

void add_alternatives(Terms& terms, Term condition, std::vector<Term>& alternatives) {
  if (is_op(condition, Op::Or)) {
    for (Term operand : condition->operands) add_alternatives(terms, operand, alternatives);
  } else if (is_op(condition, Op::Not) && is_op(condition->operands[0], Op::And)) {
    for (Term operand : condition->operands[0]->operands)
      add_alternatives(terms, terms.negation(operand), alternatives);
  } else {
    alternatives.push_back(condition);
  }
}

}  // namespace

Guards find_guards(const frontend::Program& program) {
  Guards guards = {{Guard{}}, std::vector<int>(program.nodes.size(), kUnused)};
  for (const frontend::Tensor& tensor : program.tensors) {
    if (tensor.value >= 0) note_use(guards, tensor.value, 0);
    if (tensor.condition >= 0) note_use(guards, tensor.condition, 0);
    for (NodeId subscript : tensor.subscripts) note_use(guards, subscript, 0);
  }
  for (auto id = static_cast<NodeId>(program.nodes.size()); id-- > 0;) {
    const frontend::Node& node = program.nodes[id];
    const int own = guards.of_node[id];
    if (own == kUnused) continue;
    for (std::size_t n = 0; n < node.operands.size(); ++n) {
      const std::optional<bool> holds = needed_when(node, n);
      if (holds) guards.tree.push_back({own, guards.tree[own].depth + 1, id, *holds});
      note_use(guards, node.operands[n], holds ? static_cast<int>(guards.tree.size()) - 1 : own);
    }
    for (frontend::IndexId index : node.indices) {
      if (program.indices[index].varying_extent >= 0) note_use(guards, program.indices[index].varying_extent, own);
    }
  }
  return guards;
}

Term with_guards_of_all_users(Terms& terms, Term reduce, const std::function<Term(Term)>& settle) {
  if (!reduce->has_check) return reduce;
  TermMap done;
  const Term bare = terms.rewrite(
      reduce, [](Term term) { return term->kind == Kind::Checked ? term->operands[0] : term; }, done);
  std::vector<Term> users = reduce->axes;
  std::erase_if(users, [&](Term axis) { return depends_on(bare, axis); });
  const auto for_all_users = [&](Term check) {
    if (check->kind != Kind::Checked || !depends_on(check->operands[1], users)) return check;
    std::vector<Term> alternatives;
    add_alternatives(terms, check->operands[1], alternatives);
    Term ok = terms.truth(false);
    Term is_unused = terms.truth(false);
    for (Term next : alternatives) {
      Term& either = is_subset(next->axes, reduce->axes) ? is_unused : ok;
      either = terms.either(either, next);
    }
    if (depends_on(ok, users) || depends_on(check->operands[2], users)) return check;
    is_unused = settle(terms.reduce(Reduction::Min, is_unused, followed_by(is_unused, users)));
    return terms.checked(check->operands[0], terms.either(ok, is_unused), check->operands[2], check->ref);
  };
  done.clear();
  return users.empty() ? reduce : terms.rewrite(reduce, for_all_users, done);
}

}  // namespace lanecast::schedule
