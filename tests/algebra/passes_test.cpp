#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "algebra/sandbox.h"
#include "ir/build.h"
#include "ir/passes/lower.h"
#include "ir/passes/simplify.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "support/named_targets.h"

namespace lanecast::test {
namespace {

using namespace ir;
using testing::ElementsAre;

/// Runs a pass on one expression.
Expr lowered(Module& module, Expr value, void (*pass)(Module&, const Target&), const Target& target) {
  module.kernels = {{.name = "one", .body = {{Let{nullptr, value}}}}};
  pass(module, target);
  return module.kernels[0].body[0].as<Let>()->value;
}

std::vector<Op> operations(const Module& module) {
  std::vector<Op> found;
  for_each_node(module.kernels[0].body, [&](Expr node) {
    if (!node->operands.empty()) found.push_back(node->op);
  });
  return found;
}

TEST(LowerArithmetic, KeepsTheValueForEveryTypeAndRange) {
  using enum Op;
  Module module;
  Sandbox box(*module.pool, 1);
  Expressions& any = box.expressions();
  const std::vector<Op> removed = {FloorDiv, Mod, ShiftLeft, ShiftRight, Sign, IsFinite};
  std::vector<Op> tried = {Popcount, Clz, Min, Max, Cast, Round, Floor, Ceil, Trunc};
  tried.insert(tried.end(), removed.begin(), removed.end());
  for (int round = 0; round < 10000; ++round) {
    const Op op = box.random().pick(tried);
    const Typing typing = info_of(op).typing;
    const bool on_floats = op == Cast || op == IsFinite || typing == Typing::Float ||
                           (typing == Typing::Number && op != FloorDiv && op != Mod && box.random().chance(25));
    const Type type = {any.scalar_type(on_floats ? is_float : is_integer), box.random().pick({1, 4})};
    const Type integers = type.with_scalar(any.scalar_type(is_integer));
    const Type second = typing == Typing::Shift ? integers : type;
    std::vector<Expr> operands = {box.variable(type),
                                  box.random().chance(30) ? any.constant(second) : box.variable(second)};
    operands.resize(info_of(op).arity);
    const Expr before = op == Cast ? make(op, integers, operands) : make(op, operands);

    Target target;
    target.cpu = box.random().chance(50);
    target.int64 = true;
    ASSERT_TRUE(box.agree(before, lowered(module, before, lower_arithmetic, target), false));
    ASSERT_THAT(operations(module), testing::Each(testing::Not(testing::AnyOfArray(removed))));
  }
}

TEST(ConvertFields, KeepsTheValueOfEveryField) {
  Module module;
  Sandbox box(*module.pool, 1);
  const Target target = named_target("h100-vulkan");
  for (const ScalarType type : {ScalarType::U32, ScalarType::I32}) {
    for (int width = 1; width <= 9; ++width) {
      for (int first = 0; first < 32; ++first) {
        const Expr word = use(*module.pool, module.pool->variable("word", {type, box.random().pick({1, 4})}));
        const Expr field = cast(ScalarType::I32, (word >> first) & ((1 << width) - 1));
        const Expr before = cast(ScalarType::F32, field - box.random().pick({0, 1, 8, 128, -3, 1 << 23}));
        ASSERT_TRUE(box.agree(before, lowered(module, before, convert_fields, target)));
      }
    }
  }
  const Expr word = use(*module.pool, module.pool->variable("word", {ScalarType::U32}));
  lowered(module, cast(ScalarType::F32, cast(ScalarType::I32, (word >> 8) & 15) - 8), convert_fields, target);
  EXPECT_THAT(operations(module), ElementsAre(Op::BitOr, Op::BitAnd, Op::Bitcast, Op::Sub));
}

TEST(ConvertFields, KeepsTheValueOfEveryPairOfFields) {
  Module module;
  Sandbox box(*module.pool, 1);
  const Target target = named_target("h100-opencl");
  const std::vector<Expr> words = {use(*module.pool, module.pool->variable("word", {ScalarType::I32})),
                                   use(*module.pool, module.pool->variable("other", {ScalarType::I32}))};
  const Expr zero_point = box.random().pick(words) & 255;
  const auto number = [&] {
    const int width = box.random().pick({1, 2, 3, 4, 4, 4, 5, 7, 8, 9});
    const int first = box.random().pick({0, 4, 8, 12, 16, 20, 3, 14, 23, 32 - width});
    const Expr word = box.random().pick(words);
    const Expr field = box.random().chance(25) ? ((word >> first) << (32 - width)) >> (32 - width)
                                               : (word >> first) & ((1 << width) - 1);
    return cast(ScalarType::F32,
                box.random().chance(10) ? field - zero_point : field - box.random().pick({0, 8, 128, -3, 3001}));
  };
  int paired = 0;
  for (int round = 0; round < 4000; ++round) {
    const Expr before = call(box.random().pick({Op::PackF16, Op::PackBf16}), {concat({number(), number()})});
    const Expr after = lowered(module, before, convert_fields, target);
    ASSERT_TRUE(box.agree(before, after));
    paired += after->op != before->op ? 1 : 0;
  }
  EXPECT_GT(paired, 1000);
}

class Costs : public testing::Test {
 protected:
  std::vector<Op> cost(Expr value, const char* target = "h100-vulkan") {
    lowered(module, lowered(module, value, lower_maths, named_target(target)), lower_arithmetic, named_target(target));
    return operations(module);
  }

  Module module;
  Pool& pool = *module.pool;
  Expr i = use(pool, pool.variable("i", {ScalarType::I32}, false, Facts{0, 1023}));
  Expr k = use(pool, pool.variable("k", {ScalarType::I32}));
  Expr x = use(pool, pool.variable("x", {ScalarType::F32}));
  Expr y = use(pool, pool.variable("y", {ScalarType::F32}));
};

TEST_F(Costs, FactsRemoveFixUps) {
  EXPECT_THAT(cost(k / 8), ElementsAre(Op::NativeShiftRight));
  EXPECT_THAT(cost(k % 8), ElementsAre(Op::BitAnd));
  EXPECT_THAT(cost(i / 7), ElementsAre(Op::NativeDiv));
  EXPECT_THAT(cost(i % (i + 1)), ElementsAre(Op::Add, Op::NativeRem));
  EXPECT_THAT(cost(k << (i & 31)), ElementsAre(Op::BitAnd, Op::NativeShiftLeft));
  EXPECT_THAT(cost(max(x, 0)), ElementsAre(Op::Less, Op::Select));
  EXPECT_THAT(cost(max(x, y), "h100-opencl"), ElementsAre(Op::Max));
}

TEST_F(Costs, GpusDivideLaneByLane) {
  const Expr lanes = use(pool, pool.variable("lanes", {ScalarType::I64, 4}));
  for (const char* target : {"h100-opencl", "cpu-opencl"}) {
    cost(lanes / 95 + lanes % 3 + lanes / (lanes + 1), target);
    std::vector<int> widths;
    for_each_node(module.kernels[0].body, [&](Expr node) {
      if (node->op == Op::NativeDiv || node->op == Op::NativeRem) widths.push_back(node->type.lanes);
    });
    EXPECT_EQ(widths, named_target(target).cpu ? std::vector<int>(3, 4) : std::vector<int>(12, 1));
  }
}

TEST_F(Costs, GpusUseTheirOwnFunctions) {
  EXPECT_THAT(cost(call(Op::Exp, {x})), ElementsAre(Op::Mul, Op::NativeExp2));
  EXPECT_THAT(cost(call(Op::Rsqrt, {x})), ElementsAre(Op::NativeRsqrt));
  EXPECT_THAT(cost(call(Op::Pow, {x, real(pool, x->type, 2)})), ElementsAre(Op::Mul));
  EXPECT_LE(cost(call(Op::Tanh, {x})).size(), 8);
  EXPECT_LE(cost(call(Op::Erf, {x})).size(), 22);
}

Module kernel_with(const std::string& body) {
  return parse({"test.lcir", "lcir 1\nkernel k(x: i32[64]) -> (y: i32[64]) workgroup(8) {\n" + body + "\n}"});
}

TEST(Simplify, RemovesWhatNeverRunsOrHasNoEffect) {
  const std::pair<const char*, const char*> cases[] = {
      {"if local_id.x < 8 { y[0] = 1 } else { y[0] = 2 }", "y[0] = 1"},
      {"for i in local_id.x..0 { y[i] = 1 }  y[1 if local_id.x > 7] = 1  y[0] = 0", "y[0] = 0"},
      {"for i in local_id.x..8 step 8 { y[i] = 1 }", "let i = local_id.x  y[i] = 1"},
      {"let two = 1 + 1  let same = two  y[same] = same * 3", "y[2] = 6"},
      {"var idle = 0  for i in 0..x[0] { idle = idle + x[i] }  y[0] = 1", "y[0] = 1"},
      {"private spare: i32[4]  let unused = spare[0]  y[0] = 1", "y[0] = 1"},
      {"var total = 0  for i in 0..4 { if x[i] > 0 { total = total + 1 } }  y[0] = total", nullptr},
      {"let i = i64(local_id.x) * 4  for j in i64(0)..i64(4) { y[i + j] = 1 }",
       "let i = local_id.x * 4  for j in 0..4 { y[i + j] = 1 }"},
  };
  for (const auto& [before, after] : cases) {
    Module module = kernel_with(before);
    simplify(module, {});
    verify(module);
    EXPECT_EQ(print(module), print(kernel_with(after != nullptr ? after : before)));
  }
}

TEST(Simplify, KeepsOnlyChecksThatMayFail) {
  Module module = kernel_with(R"(check(local_id.x < 8, "proven")  check(x[0] < 8, "open"))");
  simplify(module, {});
  ASSERT_EQ(module.kernels[0].body.size(), 1);
  EXPECT_THAT(module.plan.faults[module.kernels[0].body[0].as<Check>()->fault], testing::HasSubstr("open"));
}

}  // namespace
}  // namespace lanecast::test
