// Comparisons, logic and choices. Those that range analysis decides are constants already.

#include "ir/rules/rule.h"

namespace lanecast::ir::rules {
namespace {

bool is_bool(Expr expr) { return expr->type.scalar == ScalarType::Bool; }
bool never_zero(Expr expr) { return low(expr) > 0 || high(expr) < 0; }
Expr truth(Expr condition) { return is_bool(condition) ? condition : not_equal(condition, 0); }

/// `bound - offset`, in the type of `expr`.
Expr moved(Expr expr, Expr bound, Expr offset) { return like(expr, value(bound) - value(offset)); }
bool can_move(Expr expr, Expr bound, Expr offset) { return holds(expr, value(bound) - value(offset)); }

/// It comes from a load with this predicate, which gives 0 where that is false.
bool is_zero_unless(Expr loaded, Expr predicate) {
  constexpr int most_steps = 4;
  for (int step = 0; step < most_steps && loaded->op != Op::Load; ++step) {
    const bool moves_lanes = loaded->op == Op::Slice || loaded->op == Op::Broadcast || loaded->op == Op::Bitcast;
    if (loaded->op != Op::Cast && !(moves_lanes && predicate->type.lanes == 1)) return false;
    loaded = loaded->operands[0];
  }
  return loaded->op == Op::Load && loaded->operands[1] == predicate;
}

constexpr Rule condition_table[] = {
    LANECAST_RULE(All, x < x, false),
    LANECAST_RULE(NotFloats, x <= x, true),
    LANECAST_RULE(NotFloats, equal(x, x), true),
    LANECAST_RULE(NotFloats, not_equal(x, x), false),
    LANECAST_RULE_IF(Integers, exact(x + c) < d, x < moved(x, d, c), can_move(x, d, c)),
    LANECAST_RULE_IF(Integers, exact(x + c) <= d, x <= moved(x, d, c), can_move(x, d, c)),
    LANECAST_RULE_IF(Integers, d < exact(x + c), moved(x, d, c) < x, can_move(x, d, c)),
    LANECAST_RULE_IF(Integers, d <= exact(x + c), moved(x, d, c) <= x, can_move(x, d, c)),
    LANECAST_RULE_IF(Integers, equal(exact(x + c), d), equal(x, moved(x, d, c)), can_move(x, d, c)),
    LANECAST_RULE_IF(Integers, not_equal(exact(x + c), d), not_equal(x, moved(x, d, c)), can_move(x, d, c)),
    LANECAST_RULE(Integers, exact(x + y) < exact(x + z), y < z),
    LANECAST_RULE(Integers, exact(x + y) < x, y < 0),
    LANECAST_RULE(Integers, x < exact(x + y), 0 < y),
    LANECAST_RULE_IF(Integers, exact(x + y) < z, x < z, in_one_block(y->facts, x, z)),
    LANECAST_RULE_IF(Integers, z <= exact(x + y), z <= x, in_one_block(y->facts, x, z)),
    LANECAST_RULE_IF(Integers, x % y<y, true, low(y)> 0),
    LANECAST_RULE(Integers, min(x, y) <= y, true),
    LANECAST_RULE_IF(Integers, min(x, exact(y + c)) < y, true, value(c) < 0),
    LANECAST_RULE_IF(Integers, not_equal(cast(x), 0), x, is_bool(x)),
    LANECAST_RULE_IF(Integers, equal(cast(x), 0), negation(x), is_bool(x)),

    LANECAST_RULE(All, negation(negation(x)), truth(x)),
    LANECAST_RULE(All, negation(equal(x, y)), not_equal(x, y)),
    LANECAST_RULE(All, negation(not_equal(x, y)), equal(x, y)),
    LANECAST_RULE_IF(All, negation(x < y), y <= x, !is_float(x->type.scalar)),
    LANECAST_RULE_IF(All, negation(x <= y), y < x, !is_float(x->type.scalar)),
    LANECAST_RULE_IF(All, both(x, y), truth(x), x == y || never_zero(y)),
    LANECAST_RULE_IF(All, either(x, y), truth(x), x == y || is_false(y)),
    LANECAST_RULE(All, both(x, negation(x)), false),
    LANECAST_RULE(All, either(x, negation(x)), true),
    LANECAST_RULE(All, both(both(x, y), y), both(x, y)),
    LANECAST_RULE(All, either(either(x, y), y), either(x, y)),

    LANECAST_RULE_IF(All, select(x, y, z), y, y == z || never_zero(x)),
    LANECAST_RULE(All, select(0, y, z), z),
    LANECAST_RULE(All, select(negation(x), y, z), select(x, z, y)),
    LANECAST_RULE_IF(All, select(x, y, 0), both(x, y), is_bool(y)),
    LANECAST_RULE_IF(All, select(x, 1, y), either(x, y), is_bool(y)),
    LANECAST_RULE(Integers, select(x < y, x, y), min(x, y)),
    LANECAST_RULE(Integers, select(x <= y, x, y), min(x, y)),
    LANECAST_RULE(Integers, select(x < y, y, x), max(x, y)),
    LANECAST_RULE(Integers, select(x <= y, y, x), max(x, y)),
    LANECAST_RULE(All, select(x, select(x, y, c), z), select(x, y, z)),
    LANECAST_RULE_IF(All, select(x, y, 0), y, is_zero_unless(y, x)),
};

}  // namespace

std::span<const Rule> condition_rules() { return condition_table; }

}  // namespace lanecast::ir::rules
