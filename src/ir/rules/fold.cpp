#include <algorithm>

#include "ir/rules/rule.h"

namespace lanecast::ir {
namespace rules {
namespace {

bool in_domain(Domain domain, Expr node) {
  if (domain == Domain::All) return true;
  const ScalarType type = (node->operands.empty() ? node : node->operands.back())->type.scalar;
  if (domain == Domain::Integers) return is_integer(type);
  return is_float(type) == (domain == Domain::Floats);
}

bool is_number(Expr expr, int number) {
  if (!is_constant(expr)) return false;
  const ScalarType type = expr->type.scalar;
  return expr->bits == (is_float(type) ? float_bits(type, number) : integer_bits(type, number));
}

/// Matches a rule's pattern against a node, going back to try swapped operands until the rule gives a replacement.
class Matcher {
 public:
  Matcher(const Rule& rule, Expr node) : rule_(rule), node_(node) {}

  Expr run() {
    const Pending root = {node_, nullptr};
    return match(0, &root);
  }

 private:
  /// A list of the expressions that the remaining tokens must match.
  struct Pending {
    Expr expr;
    const Pending* next = nullptr;
  };

  Expr match(int place, const Pending* pending) {
    if (pending == nullptr) return rule_.replace(node_, bound_);
    const Token& token = rule_.pattern.tokens[place];
    const Expr expr = pending->expr;
    switch (token.kind) {
      case Token::Kind::Number: return is_number(expr, token.value) ? match(place + 1, pending->next) : Expr();
      case Token::Kind::Constant: return is_constant(expr) ? bind(place, pending) : Expr();
      case Token::Kind::Anything: return bind(place, pending);
      case Token::Kind::ExactOperation:
        if (expr->may_wrap) return {};
        break;
      case Token::Kind::Operation: break;
    }
    return expr->op == token.op ? descend(place, pending) : Expr();
  }

  Expr bind(int place, const Pending* pending) {
    Expr& wildcard = bound_[rule_.pattern.tokens[place].value];
    const Expr before = wildcard;
    if (before && before != pending->expr) return {};
    wildcard = pending->expr;
    const Expr result = match(place + 1, pending->next);
    wildcard = before;
    return result;
  }

  Expr descend(int place, const Pending* pending) {
    const std::vector<Expr>& operands = pending->expr->operands;
    Pending list[3];
    const Pending* head = pending->next;
    for (std::size_t operand = operands.size(); operand-- > 0;) {
      list[operand] = {operands[operand], head};
      head = &list[operand];
    }
    const Expr result = match(place + 1, head);
    if (result || !is_commutative(pending->expr->op)) return result;
    std::swap(list[0].expr, list[1].expr);
    return match(place + 1, head);
  }

  const Rule& rule_;
  Expr node_;
  Match bound_ = {};
};

const std::vector<const Rule*>& rules_for(Op op) {
  static const auto by_op = [] {
    std::array<std::vector<const Rule*>, op_count> lists;
    for (const Rule* rule : all_rules()) {
      const Token& root = rule->pattern.tokens[0];
      for (int place = 0; place < op_count; ++place) {
        if (root.kind == Token::Kind::Anything || root.op == static_cast<Op>(place)) lists[place].push_back(rule);
      }
    }
    return lists;
  }();
  return by_op[static_cast<int>(op)];
}

}  // namespace

bool in_one_block(const Facts& part, Expr a, Expr b) {
  return part.within(0, (WideInt{1} << std::min(a->facts.zero_bits, b->facts.zero_bits)) - 1);
}

bool is_commutative(Op op) {
  switch (op) {
    case Op::LogicalAnd:
    case Op::LogicalOr:
    case Op::Equal:
    case Op::NotEqual:
    case Op::BitAnd:
    case Op::BitOr:
    case Op::BitXor:
    case Op::Add:
    case Op::Mul:
    case Op::Min:
    case Op::Max: return true;
    default: return false;
  }
}

std::vector<const Rule*> all_rules() {
  std::vector<const Rule*> all;
  for (const std::span<const Rule> table :
       {constant_rules(), narrowing_rules(), vector_rules(), cast_rules(), arithmetic_rules(), condition_rules()}) {
    for (const Rule& rule : table) all.push_back(&rule);
  }
  return all;
}

Expr apply(const Rule& rule, Expr node) { return in_domain(rule.domain, node) ? Matcher(rule, node).run() : Expr(); }

}  // namespace rules

Expr fold(Pool& pool, NodeKey key) {
  const Expr node = pool.make(std::move(key));
  if (node->folded) return node->folded;
  // Set first, so that a rewrite which came back to this node would stop here.
  node->folded = node;
  if (node->op == Op::Constant) return node;
  for (const rules::Rule* rule : rules::rules_for(node->op)) {
    if (const Expr replacement = rules::apply(*rule, node)) return node->folded = replacement;
  }
  return node;
}

}  // namespace lanecast::ir
