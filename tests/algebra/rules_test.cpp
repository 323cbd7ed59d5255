// Every rewrite rule, and all of them together, against evaluation. Each value is also held to its node's facts.

#include <gtest/gtest.h>

#include "algebra/sandbox.h"
#include "ir/rules/rule.h"
#include "lanecast/error.h"

namespace lanecast::test {
namespace {

using namespace ir;
using rules::Token;

/// Makes random expressions in the shape of a pattern.
class Instances {
 public:
  Instances(Pool& pool, Sandbox& box, const rules::Pattern& pattern) : pool_(pool), box_(box), pattern_(pattern) {}

  /// Null if the types that were drawn do not fit together.
  Expr next() {
    place_ = 0;
    bound_ = {};
    using enum ScalarType;
    const ScalarType scalar = box_.random().pick({I32, I64, Bool, any().scalar_type(), any().scalar_type()});
    try {
      return build({scalar, any().lanes()});
    } catch (const Error&) {
      return {};
    }
  }

 private:
  Expressions& any() { return box_.expressions(); }

  Expr build(Type type) {
    const Token& token = pattern_.tokens[place_++];
    if (token.kind == Token::Kind::Number) return integer(pool_, type, token.value);
    if (token.kind != Token::Kind::Anything && token.kind != Token::Kind::Constant) return operation(token.op, type);
    Expr& wildcard = bound_[token.value];
    if (!wildcard) wildcard = token.kind == Token::Kind::Constant ? constant(type) : anything(type);
    return wildcard;
  }

  Expr constant(Type type) {
    if (box_.random().chance(40)) return any().constant(type);
    return integer(pool_, type, box_.random().pick({1, 2, 2, 4, 4, 8, 16, -2}));
  }

  Expr anything(Type type) {
    Random& random = box_.random();
    if (pattern_.size == 1) return any().any(type, random.between(1, 2));
    if (random.chance(15)) return constant(type);
    if (bound_[0] && bound_[0]->type.scalar == ScalarType::Bool && random.chance(30)) return loaded_if(bound_[0], type);
    if (is_integer(type.scalar) && type.lanes > 1 && random.chance(30)) {
      const Type scalar = type.with_lanes(1);
      return make(Op::Ramp, type,
                  {box_.variable(scalar), random.chance(60) ? integer(pool_, scalar, 1) : constant(scalar)});
    }
    return any().any(type, random.pick({0, 0, 0, 1, 2}));
  }

  Expr loaded_if(Expr predicate, Type type) {
    const Type wider = {any().scalar_type(), predicate->type.lanes > 1 ? type.lanes : 16};
    const Expr loaded = box_.load(wider, integer(pool_, {ScalarType::I32}, 0), predicate);
    return converted(type.scalar, wider.lanes == type.lanes ? loaded : slice(loaded, 16 - type.lanes, type.lanes));
  }

  Expr operation(Op op, Type type) {
    Random& random = box_.random();
    const Type some_lanes = type.with_lanes(random.pick({1, type.lanes}));
    switch (op) {
      case Op::Load: {
        const Expr index = build(some_lanes.with_scalar(any().scalar_type(is_integer)));
        return box_.load(type, index, build({ScalarType::Bool, random.pick({1, type.lanes})}));
      }
      case Op::Broadcast: return make(op, type, {build(type.with_lanes(1))});
      case Op::Ramp: return make(op, type, {build(type.with_lanes(1)), build(type.with_lanes(1))});
      case Op::Slice: {
        const Expr whole = build(type.with_lanes(std::max(type.lanes, any().lanes())));
        return make(op, type, {whole}, random.between(0, whole->type.lanes - type.lanes));
      }
      case Op::Cast: return make(op, type, {build(type.with_scalar(any().scalar_type()))});
      case Op::Bitcast: return make(op, type, {build(type.with_scalar(any().scalar_type(is_integer)))});
      case Op::Select: {
        const Expr condition = build(some_lanes.with_scalar(random.pick({ScalarType::Bool, any().scalar_type()})));
        return make(op, {condition, build(type), build(type)});
      }
      default: break;
    }
    std::vector<Expr> operands(info_of(op).arity);
    const bool mixed = info_of(op).typing == Typing::Comparison && random.chance(15);
    for (Expr& operand : operands) operand = build(mixed ? type.with_scalar(any().scalar_type(is_integer)) : type);
    return make(op, operands);
  }

  Pool& pool_;
  Sandbox& box_;
  const rules::Pattern& pattern_;
  int place_ = 0;
  rules::Match bound_ = {};
};

std::uint64_t seed() { return GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 1; }

TEST(Rules, EachFiresAndKeepsTheValue) {
  for (const rules::Rule* rule : rules::all_rules()) {
    SCOPED_TRACE(rule->text);
    Pool pool;
    Sandbox box(pool, seed());
    Instances instances(pool, box, rule->pattern);
    int fired = 0;
    for (int attempt = 0; attempt < 20000 && fired < 100; ++attempt) {
      const Expr before = instances.next();
      const Expr after = before ? rules::apply(*rule, before) : Expr();
      if (!after) continue;
      ++fired;
      ASSERT_TRUE(box.agree(before, after));
    }
    EXPECT_GE(fired, 10);
  }
}

Expr folded(Expr node) {
  std::vector<Expr> operands = node->operands;
  for (Expr& operand : operands) operand = folded(operand);
  return rebuild(node, operands);
}

TEST(Rules, TogetherKeepTheValueAndReachAFixedPoint) {
  Pool pool;
  Sandbox box(pool, seed());
  for (int round = 0; round < 10000; ++round) {
    const Type type = {box.expressions().scalar_type(), box.expressions().lanes()};
    const Expr before = box.expressions().any(type, box.random().between(1, 4));
    const Expr after = folded(before);
    ASSERT_TRUE(box.agree(before, after));
    ASSERT_EQ(folded(after), after);
  }
}

}  // namespace
}  // namespace lanecast::test
