#pragma once

// What passes share: rewriting expressions and statements, and building nodes without folding them.

#include <functional>
#include <unordered_map>
#include <vector>

#include "ir/stmt.h"

namespace lanecast::ir {

/// Replaces each distinct node once, operands first. Unlike `rewrite_nodes`, it takes one expression at a time.
class Rewriter {
 public:
  using Rule = std::function<Expr(Expr node, std::vector<Expr> operands)>;

  explicit Rewriter(Rule rule) : rule_(std::move(rule)) {}

  Expr operator()(Expr node);

 private:
  Rule rule_;
  std::unordered_map<Expr, Expr> results_;
};

/// Replaces every statement by what `expand` appends to `out`. A statement's own blocks are done before it.
void expand_statements(Block& block, const std::function<void(Stmt stmt, Block& out)>& expand);

/// No statement can stand inside a `While`'s condition, so one that `needs_statements` becomes a variable, which is
/// computed before the loop and at the end of its body.
void hoist_loop_conditions(Block& block, const std::function<bool(Expr)>& needs_statements);

/// One lane of a lanewise operation as that operation on scalars. Anything else stays as it is.
Expr lane_as_operation(Expr value);

/// Whether some lane of a `bool` is true.
Expr any_lane(Expr condition);

/// The builders of ir/build.h, without their simplification.
namespace unfolded {

Expr rebuild(Expr node, std::vector<Expr> operands);
Expr call(Op op, std::vector<Expr> operands);
Expr use(Pool& pool, const Variable* variable);
/// These two return `value` if it has the type already, and turn a constant into a constant.
Expr cast(ScalarType type, Expr value);
Expr broadcast(Expr value, int lanes);

}  // namespace unfolded
}  // namespace lanecast::ir
