// Where a target has no vectors of `bool`, each becomes a mask. A comparison gives a mask as wide as its operands, and
// a select wants one as wide as its values; the logic between them may have any width. Fitch's parsimony method picks
// those widths: it finds the fewest conversions for a tree, and in a shared expression the first user decides.

#include <bit>
#include <limits>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/build.h"
#include "ir/passes/lower.h"
#include "ir/passes/rewriting.h"

namespace lanecast::ir {
namespace {

/// Lane widths in bits, or'd together.
using Widths = unsigned;
constexpr Widths kAnyWidth = 8 | 16 | 32 | 64;
constexpr int kUsualWidth = 32;

bool is_bool_vector(Type type) { return type.scalar == ScalarType::Bool && type.lanes > 1; }

/// A comparison or test of numbers, whose operands fix its mask's width.
bool tests_numbers(Expr node) {
  const Typing typing = info_of(node->op).typing;
  return (typing == Typing::Comparison || typing == Typing::FloatTest) &&
         node->operands[0]->type.scalar != ScalarType::Bool;
}

/// Chooses the width of every mask in a kernel.
class MaskWidths {
 public:
  MaskWidths(const Block& body, Pool& pool) {
    for_each_stmt(body, [&](const Stmt& stmt) {
      if (const Let* let = stmt.as<Let>()) add_definition(pool, let->variable, let->value);
      if (const Assign* assign = stmt.as<Assign>()) add_definition(pool, assign->variable, assign->value);
    });
    for_each_node(body, [&](Expr node) {
      if (node->op != Op::Select || node->type.scalar == ScalarType::Bool) return;
      if (is_bool_vector(node->operands[0]->type)) of(node->operands[0], bit_width(node->type.scalar));
    });
  }

  /// The node's width. If that is still open, it becomes `wanted` unless that would cost a further conversion.
  int of(Expr node, int wanted = kUsualWidth) {
    if (const auto known = chosen_.find(node); known != chosen_.end()) return known->second;
    const Widths widths = cheapest(node);
    const int width = (widths & wanted) != 0 ? wanted : 1 << std::countr_zero(widths);
    chosen_.emplace(node, width);
    for (const Expr source : sources_of(node)) of(source, width);
    return width;
  }

 private:
  void add_definition(Pool& pool, const Variable* variable, Expr value) {
    if (is_bool_vector(variable->type)) definitions_[unfolded::use(pool, variable)].push_back(value);
  }

  /// The masks that must have the node's width, or be converted to it.
  std::vector<Expr> sources_of(Expr node) {
    if (node->op == Op::Variable) return definitions_[node];
    std::vector<Expr> sources;
    for (const Expr operand : node->operands) {
      if (is_bool_vector(operand->type)) sources.push_back(operand);
    }
    return sources;
  }

  /// The widths that need the fewest conversions of the node's sources.
  Widths cheapest(Expr node) {
    if (tests_numbers(node)) return bit_width(node->operands[0]->type.scalar);
    // A variable that is assigned from itself meets this first entry.
    if (const auto [known, is_new] = cheapest_.emplace(node, kAnyWidth); !is_new) return known->second;
    Widths widths = kAnyWidth;
    for (const Expr source : sources_of(node)) {
      const Widths offered = cheapest(source);
      widths = (widths & offered) != 0 ? widths & offered : widths | offered;
    }
    return cheapest_[node] = widths;
  }

  std::unordered_map<Expr, std::vector<Expr>> definitions_;
  std::unordered_map<Expr, Widths> cheapest_;
  std::unordered_map<Expr, int> chosen_;
};

Expr compare_to_mask(Op op, const std::vector<Expr>& operands) {
  const Expr first = operands[0];
  const auto magnitude_against_infinity = [&](Op comparison) {
    const Expr infinity = real(*first->pool, first->type, std::numeric_limits<double>::infinity());
    return unfolded::call(comparison, {unfolded::call(Op::Abs, {first}), infinity});
  };
  switch (op) {
    case Op::Equal: return unfolded::call(Op::MaskEqual, operands);
    case Op::NotEqual: return unfolded::call(Op::MaskNotEqual, operands);
    case Op::Less: return unfolded::call(Op::MaskLess, operands);
    case Op::LessEqual: return unfolded::call(Op::MaskLessEqual, operands);
    case Op::IsNan: return unfolded::call(Op::MaskNotEqual, {first, first});
    case Op::IsInf: return magnitude_against_infinity(Op::MaskEqual);
    default: return magnitude_against_infinity(Op::MaskLess);
  }
}

class MaskLowering {
 public:
  MaskLowering(const Block& body, Pool& pool)
      : pool_(pool),
        widths_(body, pool),
        rewrite_([this](Expr node, std::vector<Expr> operands) { return lower(node, std::move(operands)); }) {}

  void lower(Stmt& stmt) {
    if (Let* let = stmt.as<Let>()) return lower_definition(let->variable, let->value);
    if (Assign* assign = stmt.as<Assign>()) return lower_definition(assign->variable, assign->value);
    for (Expr* expr : expressions_of(stmt)) *expr = rewrite_(*expr);
  }

 private:
  void lower_definition(const Variable*& variable, Expr& value) {
    value = rewrite_(value);
    if (!is_bool_vector(variable->type)) return;
    variable = rewrite_(unfolded::use(pool_, variable))->variable;
    value = as_mask(value, bit_width(variable->type.scalar));
  }

  /// A mask or a scalar `bool`, as a mask of this width with the same lanes.
  Expr as_mask(Expr condition, int width) {
    const Type type = condition->type.with_scalar(signed_type(width));
    if (condition->op == Op::Constant) return integer(pool_, type, condition->bits != 0 ? -1 : 0);
    // A scalar true is 1, whose top bit is clear.
    if (condition->type.scalar == ScalarType::Bool) {
      return unfolded::call(Op::Select, {condition, integer(pool_, type, -1), integer(pool_, type, 0)});
    }
    // A mask made from a scalar is made again in each width, not converted.
    if (condition->op == Op::Broadcast) {
      return unfolded::broadcast(as_mask(condition->operands[0]->operands[0], width), type.lanes);
    }
    return unfolded::cast(type.scalar, condition);
  }

  Expr mask_select(Expr condition, Expr if_true, Expr if_false) {
    const Type type = if_true->type;
    const Expr mask = unfolded::broadcast(as_mask(condition, bit_width(type.scalar)), type.lanes);
    return unfolded::call(Op::MaskSelect, {mask, if_true, if_false});
  }

  Expr lower_logic(Expr node, std::vector<Expr> operands) {
    const int width = widths_.of(node);
    const Type type = node->type.with_scalar(signed_type(width));
    for (Expr& operand : operands) operand = as_mask(operand, width);
    switch (node->op) {
      case Op::Constant: return as_mask(node, width);
      case Op::Variable: {
        const Variable& old = *node->variable;
        return unfolded::use(pool_, pool_.variable(old.name, type, old.is_mutable, Facts{-1, 0}));
      }
      case Op::Broadcast: return unfolded::broadcast(operands[0], type.lanes);
      case Op::LogicalAnd: return unfolded::call(Op::BitAnd, std::move(operands));
      case Op::LogicalOr: return unfolded::call(Op::BitOr, std::move(operands));
      case Op::LogicalNot: return unfolded::call(Op::BitNot, std::move(operands));
      case Op::NotEqual: return unfolded::call(Op::BitXor, std::move(operands));
      case Op::Equal: return unfolded::call(Op::BitNot, {unfolded::call(Op::BitXor, std::move(operands))});
      case Op::Select:
        operands[0] = unfolded::broadcast(operands[0], type.lanes);
        return unfolded::call(Op::MaskSelect, std::move(operands));
      default: return pool_.make({node->op, type, std::move(operands), node->bits});
    }
  }

  Expr lower(Expr node, std::vector<Expr> operands) {
    if (is_bool_vector(node->type)) {
      return tests_numbers(node) ? compare_to_mask(node->op, operands) : lower_logic(node, std::move(operands));
    }
    if (node->op == Op::Select && node->type.lanes > 1) return mask_select(operands[0], operands[1], operands[2]);
    if (node->op == Op::Slice && is_bool_vector(node->operands[0]->type)) {
      const Type type = operands[0]->type.with_lanes(1);
      const Expr element = pool_.make({Op::Slice, type, std::move(operands), node->bits});
      return unfolded::call(Op::NotEqual, {element, integer(pool_, type, 0)});
    }
    return unfolded::rebuild(node, std::move(operands));
  }

  Pool& pool_;
  MaskWidths widths_;
  Rewriter rewrite_;
};

Expr widen_scalar_condition(Expr node, std::vector<Expr> operands) {
  if (node->op == Op::Select) operands[0] = unfolded::broadcast(operands[0], node->type.lanes);
  return unfolded::rebuild(node, std::move(operands));
}

}  // namespace

void cast_to(Module& module, const Target& target) {
  match_types(module, target);
  for (Kernel& kernel : module.kernels) {
    if (target.bool_vectors) {
      rewrite_nodes(kernel.body, widen_scalar_condition);
    } else {
      MaskLowering masks(kernel.body, *module.pool);
      for_each_stmt(kernel.body, [&](Stmt& stmt) { masks.lower(stmt); });
    }
  }
}

}  // namespace lanecast::ir
