// The forms that schedules and emitters count on, and the messages for ill-typed nodes.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "algebra/random/expressions.h"
#include "ir/build.h"
#include "ir/text.h"
#include "lanecast/error.h"

namespace lanecast::ir {
namespace {

using enum ScalarType;
using test::make;

class Forms : public testing::Test {
 protected:
  Expr variable(const char* name, Type type, std::optional<Facts> facts = {}) {
    return use(pool, pool.variable(name, type, false, facts));
  }

  Pool pool;
  Expr i = variable("i", {I32}, Facts{0, 1023});
  Expr j = variable("j", {I32}, Facts{0, 3});
  Expr n = variable("n", {I32}, Facts{0, 1 << 20, 2});
  Expr k = variable("k", {I32});
  Expr f = variable("f", {F32});
  Expr v = variable("v", {F32, 8});
  Expr one = integer(pool, {I32}, 1);
};

TEST_F(Forms, ConstantsGatherOutermost) {
  EXPECT_EQ(print((i + 1) + j + 2), "i + j + 3");
  EXPECT_EQ(print((i + 1) * 4), "i * 4 + 4");
  EXPECT_EQ(print(2 + (5 - j) * 1 + i), "i - j + 7");
  EXPECT_EQ(print((f + 1) + 2), print(make(Op::Add, {f + 1, real(pool, {F32}, 2)})));
}

TEST_F(Forms, FactsDecide) {
  EXPECT_TRUE(is_true(i * 4 + j < 4096));
  EXPECT_TRUE(is_false(i < 0));
  EXPECT_TRUE(is_true(k < std::int64_t{1} << 40));
  EXPECT_EQ(min(i, 1023), i);
  EXPECT_EQ(select(j < 4, i, k), i);
  EXPECT_EQ(((k * 8 + n) << 1)->facts.zero_bits, 3);
  EXPECT_TRUE((k + 1)->may_wrap);
  EXPECT_FALSE((i * n)->may_wrap);
}

TEST_F(Forms, DivisionUndoesMultiplication) {
  EXPECT_EQ((i * 12 + j) / 12, i);
  EXPECT_EQ((i * 12 + j) % 12, j);
  EXPECT_EQ(i / 7 * 7 + i % 7, i);
  EXPECT_EQ(((k * 12 + j) / 12)->op, Op::FloorDiv) << "k * 12 may wrap";
}

TEST_F(Forms, EqualLanesStayScalar) {
  EXPECT_EQ((broadcast(f, 4) * 2 + 1)->op, Op::Broadcast);
  EXPECT_EQ(ramp(i, one, 4) * 2 + j, ramp(i * 2 + j, one + 1, 4));
  EXPECT_EQ(ramp(i * 4, one, 4) < n, broadcast(i * 4 < n, 4));
  EXPECT_EQ(lane(cast(I64, ramp(i, one, 4)), 2), cast(I64, i + 2));
  EXPECT_EQ(concat({slice(v, 0, 4), slice(v, 4, 4)}), v);
  EXPECT_EQ(lane(concat({f, f + 1}), 1), f + 1);
}

TEST_F(Forms, AConstantIsRegroupedIntoConstants) {
  const Expr halves = bitcast({I32, 2}, cast(I64, one));
  EXPECT_EQ(halves, concat({one, one - 1}));
}

TEST_F(Forms, IndicesNarrow) {
  const Expr row = cast(I64, i);
  const Expr column = cast(I64, j);
  EXPECT_EQ(row * 4096 + column, cast(I64, i * 4096 + j));
  EXPECT_EQ(row - 1 < column, i - 1 < j);
  EXPECT_EQ(cast(F32, max(row / 3, column)), cast(F32, max(i / 3, j)));
  EXPECT_EQ(cast(I32, cast(I64, k) * 4096 + column), k * 4096 + j);
  EXPECT_EQ((cast(I64, k) * 4096)->op, Op::Mul) << "it does not fit";
}

TEST_F(Forms, SharedNodesAreRewrittenOnce) {
  Expr wide = cast(I64, k);
  for (int depth = 0; depth < 200; ++depth) wide = wide * wide + wide;
  EXPECT_EQ(cast(I32, wide)->op, Op::Add);
  EXPECT_LT(pool.node_count(), 2000);
}

TEST_F(Forms, IllTypedNodesAreRefusedWithTheRule) {
  const std::pair<std::function<void()>, const char*> cases[] = {
      {[&] { i + f; }, "add(i32, f32): the operands must have one type"},
      {[&] { binary(Op::Less, i, f); }, "less(i32, f32): it takes two integers, two floats or two bools"},
      {[&] { call(Op::Exp, {i}); }, "exp(i32): it takes floats"},
      {[&] {
         call(Op::Fma, {f, f});
       },
       "fma(f32, f32): it takes 3 operands"},
      {[&] { select(f, i, i); }, "the condition must be bool or an integer"},
      {[&] {
         concat({v, f});
       },
       "lanes, not 9"},
      {[&] { slice(v, 6, 4); }, "slice(f32x8) as f32x4: the lanes from 6 on run past"},
      {[&] { bitcast({I64}, f); }, "both types must have the same size"},
      {[&] { i + Expr(); }, "an operand is missing"},
      {[&] {
         Pool().make({Op::Negate, {I32}, {i}});
       },
       "another module"},
  };
  for (const auto& [build, message] : cases) {
    EXPECT_THAT(build, testing::ThrowsMessage<Error>(testing::HasSubstr(message)));
  }
}

TEST(Operations, HaveNamesThatReadBack) {
  for (int place = 0; place < op_count; ++place) {
    EXPECT_EQ(parse_op(name_of(static_cast<Op>(place))), static_cast<Op>(place));
  }
  EXPECT_FALSE(parse_op("Add"));
}

}  // namespace
}  // namespace lanecast::ir
