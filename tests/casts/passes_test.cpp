#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "harness/harness.h"
#include "ir/passes/passes.h"
#include "ir/text.h"
#include "support/named_targets.h"
#include "support/platform/deep_stack.h"

namespace lanecast {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

/// Sixteen threads. Thread `t` has `v`, four of the numbers from -20 up, and four places in `y` from `i` on.
ir::Module kernel(const std::string& statements, const std::string& declarations = "") {
  return harness::parse(fmt::format(R"(lcir 1
    kernel k(x: i32[64]) -> (y: i32[64]) workgroup(16) groups(1) {{
      {}
      let t = local_id.x
      let i = t * 4
      let v = x[i +: 4]
      {}
    }})",
                                    declarations, statements));
}

harness::Inputs numbers() {
  std::vector<std::int32_t> x;
  for (int i = 0; i < 64; ++i) x.push_back(i - 20);
  return {{harness::bytes_of(x)}};
}

ir::Module legal(ir::Module module, const char* target = "portable-opencl") {
  run_on_deep_stack([&] { ir::legalise(module, named_target(target)); });
  return module;
}

template <typename Kind>
int count(const ir::Module& module) {
  int found = 0;
  for_each_stmt(module.kernels[0].body, [&](const ir::Stmt& stmt) { found += stmt.as<Kind>() ? 1 : 0; });
  return found;
}

int count_pure_loads(const ir::Module& module) {
  int found = 0;
  for_each_stmt(module.kernels[0].body, [&](const ir::Stmt& stmt) {
    if (const auto* let = stmt.as<ir::Let>()) found += let->value->op == ir::Op::Load ? 1 : 0;
  });
  return found;
}

struct Case {
  const char* name;
  const char* statements;
};

constexpr Case kCases[] = {
    {"GuardedLoadIsNotPerformed", "var r = v  if v >= 0 { r = x[v] }  y[i +: 4] = r"},
    {"GuardedStoreIsNotPerformed", "if v >= 0 && v % 3 != 0 { y[v] = v }"},
    {"GuardedLoadOfWritableMemory", "y[i +: 4] = v  var r = v  if v < 3 { r = y[i +: 4] + 1 }  y[i +: 4] = r"},
    {"GuardedScalarLoad", "var r = v  if v >= 4 { r = i32x4(x[i - 24]) }  y[i +: 4] = r"},
    {"GuardedCheck", "if v > 0 { check(v != 0, \"zero\") }  y[i +: 4] = v"},
    {"NestedBranches",
     "var r = v  if v & 1 { var s = v * 2  if v & 2 { s = s + 100 } else { r = r - 7 }  r = r + s } "
     "else if v > 9 { r = -r } else { r = i32x4(5) }  y[i +: 4] = r"},
    {"BranchChangesItsOwnCondition", "var r = v  if r > 0 { r = -r } else { r = r - 1000 }  y[i +: 4] = r"},
    {"LoopInABranchThatNoLaneTakes", "var r = v  if v == 7 { while r[3] < 9 { r = r + 1 } }  y[i +: 4] = r"},
    {"PromiseHoldsOnlyInTheBranch",
     "var r = v  if v > 0 { let d: i32x4 in [1, 99] = v  r = 1000 // d }  y[i +: 4] = r"},
    {"MasksAsValues",
     "let m = v > 0  let wide = boolx8(m, u8x4(v) < 9)  var n = boolx4(wide[5], m[0], wide[2 +: 2]) "
     "if t & 1 { n = select(i64x4(v) & 2, n, !m) }  y[i +: 4] = i32x4(n) + select(t < 5, i32x4(m == n), v)"},
    {"GatherAndScatter", "y[63 - ramp(i, 1, 4)] = x[ramp(t, 16, 4)] + x[ramp(t, t, 4)]"},
    {"LanePredicates", "y[i +: 4 if v % 3 == 0] = x[i - 2 +: 4 if ramp(i, 1, 4) >= 2]"},
    {"Shuffles",
     "let a = shuffle(v, t & 3 ^ 1, 4)  let b = shuffle(i64(v[0]) * 5000000000, 15 - t, 16) "
     "let c = shuffle(v[0] > 0, 0, 8)  let d = shuffle(f16(v[1]), 1, 2)  let e = shuffle(i8(v[2]), 0, 1) "
     "y[i +: 4] = a + i32x4(i32(b >> 20), i32(c), i32(d), i32(e))"},
    {"VolatileValuesAreNotReused",
     "var s = t  let before = s * s + 3  s = s + 1  let after = s * s + 3 "
     "for k in 0..s { s = s * s + 3 & 15 }  y[i +: 4] = i32x4(before, after, s * s + 3, s)"},
    {"LoopConditionWithALoad", "var k = 0  while k < 60 && x[k] < v[0] { k = k + 1 }  y[i] = k + x[k]"},
    {"ValueFirstUsedInABranch", "if t > 3 { y[i] = x[t] * x[t] } else { y[i + 1] = x[t] + 1 }  y[i + 2] = x[t] * x[t]"},
};

class Passes : public testing::TestWithParam<Case> {};

TEST_P(Passes, KeepTheKernelsMeaning) {
  const ir::Module module = kernel(GetParam().statements);
  // Unlike a device, the interpreter notices an access out of range and a broken promise.
  const std::vector<harness::Bytes> expected = harness::interpret(module, numbers());
  for (const char* target : {"portable-opencl", "cpu-vulkan"}) {
    EXPECT_EQ(harness::interpret(legal(module, target), numbers()), expected) << target;
  }
  EXPECT_TRUE(harness::agrees_with_interpreter(module, numbers()));
}

INSTANTIATE_TEST_SUITE_P(All, Passes, testing::ValuesIn(kCases), [](const auto& test) { return test.param.name; });

TEST(VectoriseAccesses, MakesOneAccessOfAUnitRamp) {
  const ir::Module module =
      legal(kernel("let at = ramp(t, 1, 4)  let p = boolx4(t < 9)  y[at + i if p] = x[at + 1 if p]"));
  EXPECT_EQ(count<ir::Store>(module), 1);
  EXPECT_EQ(count_pure_loads(module), 1);
}

TEST(VectoriseAccesses, SplitsAnUnsignedRampThatMayWrap) {
  const auto stores = [](const char* first) {
    return count<ir::Store>(legal(kernel(fmt::format("ring[ramp({}, 1, 4)] = v", first), "private ring: i32[256]")));
  };
  EXPECT_EQ(stores("u8(t) + 240"), 4);
  EXPECT_EQ(stores("u8(t) + 200"), 1);
}

TEST(LowerChecks, ReportsTheFaultOfOneLane) {
  const ir::Module module = kernel(R"(check(v < 100, "large")  check(v != 42, "the answer")  y[i +: 4] = v)");
  for (const auto& device : harness::devices()) {
    EXPECT_THAT([&] { harness::run(device, harness::compile(module, device->target()), numbers()); },
                ThrowsMessage<Error>(HasSubstr("the answer")));
  }
}

TEST(LowerChecks, AddsNoBufferWhereNoCheckIsLeft) {
  EXPECT_EQ(legal(kernel(R"(check(t < 16, "never")  y[i +: 4] = v)")).kernels[0].buffers.size(), 2U);
}

TEST(LowerShuffles, UsesMemoryOnlyPastTheSubgroup) {
  EXPECT_EQ(count<ir::Barrier>(legal(kernel("let s = shuffle(v, 0, 8)  y[i +: 4] = s"), "cpu-vulkan")), 0);
  EXPECT_EQ(count<ir::Barrier>(legal(kernel("let s = shuffle(v, 0, 16)  y[i +: 4] = s"), "cpu-vulkan")), 2);
}

TEST(LowerShuffles, MakesDoWithTheSharedMemoryThatIsLeft) {
  const char* statements = "tile[t] = t  let s = shuffle(v, 15 - t, 16)  y[i +: 4] = s + tile[t]";
  EXPECT_TRUE(harness::agrees_with_interpreter(kernel(statements, "shared tile: i32[4048]"), numbers(), {"minimal"}));
  EXPECT_THAT([&] { legal(kernel(statements, "shared tile: i32[4096]"), "minimal-opencl"); },
              ThrowsMessage<Error>(HasSubstr("need 64 more bytes of shared memory")));
}

TEST(NameValues, LoadsOnceAcrossABarrier) {
  const ir::Module module = legal(
      kernel("tile[t] = x[t] * 3  barrier()  if t > 2 { y[t] = x[t] * 3 + tile[15 - t] }", "shared tile: i32[16]"));
  EXPECT_EQ(count_pure_loads(module), 1) << ir::print(module);
}

TEST(NameValues, KeepsADeepSharedExpressionLinear) {
  constexpr int kDepth = 2000;
  std::string statements = "$0 = u32x4(v)\n";
  for (int level = 1; level <= kDepth; ++level) {
    statements += fmt::format("${0} = select(${1} < {0}, ${1} * ${1}, ${1} ^ {0})\n", level, level - 1);
  }
  const ir::Module module = kernel(statements + fmt::format("y[i +: 4] = i32x4(${})", kDepth));
  EXPECT_LT(harness::compile(module, named_target("portable-opencl")).kernels[0].code.size(), 150U * kDepth);
}

}  // namespace
}  // namespace lanecast
