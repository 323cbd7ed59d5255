#include "ir/verify.h"

#include <gmock/gmock.h>

#include "helpers.h"
#include "support/named_targets.h"

namespace lanecast::ir::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string launching(const std::string& launch, const std::string& parameters) {
  return "lcir 1 program p(x: f32[N], a: i32) -> (y: f32[N], u: f32[N] = x) {\n" + launch + " }\nkernel k(" +
         parameters + ") max_groups(4) { let g = group_id.x }";
}

template <typename Verify>
void expect_refusals(const std::vector<Refusal>& refusals, const Verify& check) {
  for (const Refusal& refusal : refusals) {
    const Module module = parse_text(refusal.text);
    const std::string message = error_of(ErrorKind::Program, [&] { check(module); });
    EXPECT_THAT(message, StartsWith("k.lcir:" + refusal.place + ": error: ")) << refusal.text;
    EXPECT_THAT(message, HasSubstr(refusal.words));
  }
}

TEST(Verify, StatementsAreWellTypedAndInScope) {
  expect_refusals(
      {
          {in_kernel("if s { let a = s  $1 = a + 1 }\nz[0] = i32($1)"), "3:1", "'a' is used outside its scope"},
          {in_kernel("for i in 0..4 { $1 = i  z[$1] = 0 }\nz[$1] = 0"), "3:1", "'i' is used outside its scope"},
          {in_kernel("let a = 1  a = 2"), "2:12", "bind it with 'var'"},
          {in_kernel("var a = 1  a = s"), "2:12", "'a' is i32, but this value is u32"},
          {in_kernel("x[0] = 1"), "2:1", "'x' is read-only"},
          {in_kernel("y[0] = s"), "2:1", "'y' holds f32, but this value is u32"},
          {in_kernel("y[x[0]] = 1"), "2:1", "an index is an integer"},
          {in_kernel("y[0 if s] = 1"), "2:1", "a predicate is bool"},
          {in_kernel("y[0 +: 2 if n[0 +: 4] > 0] = 1"), "2:1", "the lanes of f32x2"},
          {in_kernel("if x[0] { }"), "2:1", "a condition is bool or an integer"},
          {in_kernel("while n[0 +: 2] { }"), "2:1", "a scalar condition"},
          {in_kernel("for i in 0..4 step 0 { }"), "2:1", "above 0"},
          {in_kernel("for i in n[0]..s { }"), "2:1", "'i' is i32, but this value is u32"},
          {in_kernel("atomic_min(y[0], 1)"), "2:1", "the only atomics on floats"},
          {in_kernel("private t: i32[1]\natomic_add(t[0], 1)"), "3:1", "global or shared"},
          {in_kernel("shared t: u8[1]\natomic_add(t[0], 1)"), "3:1", "32- or 64-bit"},
          {in_kernel("let a = shuffle(s, 0, 16)"), "2:1", "divides the workgroup's 8 threads"},
          {in_kernel("check(s, \"m\")"), "2:1", "takes a bool"},
          {in_kernel("let a = local_id.x(4)"), "2:1", "below 4, in a workgroup of 8"},
          {in_kernel("shared t: f32[0]"), "1:15", "'t' must have 1 to"},
          {"lcir 1 kernel k() -> () workgroup(4096, 2) {}", "1:15", "1 to 4096 threads"},
      },
      verify);
}

TEST(Verify, APerLaneIfHoldsOnlyWhatHasItsLanes) {
  const auto under = [](const std::string& body) { return in_kernel("var a = 0  if n[0 +: 4] {\n" + body + " }"); };
  expect_refusals(
      {
          {under("a = 1"), "3:1", "a variable from outside needs 4 lanes, not i32"},
          {under("y[0 +: 2] = 1"), "3:1", "a store needs 4 lanes"},
          {under("check(s > 0, \"m\")"), "3:1", "a check needs 4 lanes"},
          {under("if n[0 +: 2] { }"), "3:1", "a vector condition needs 4 lanes"},
          {under("if s { barrier() }"), "3:8", "a barrier cannot stand under"},
          {under("atomic_add(z[0], 1)"), "3:1", "an atomic cannot stand under"},
      },
      verify);
  EXPECT_NO_THROW(verify(parse_text(under("var b = n[0]  for i in 0..2 { b = b + 1 }  z[0 +: 4] = b"))));
}

TEST(Verify, EveryThreadReachesBarriersAndShuffles) {
  const std::string words = "every thread must reach this";
  expect_refusals(
      {
          {in_kernel("if local_id.x < 4 {\nbarrier() }"), "3:1", words},
          {in_kernel("for i in local_id.x..9 { if s {\nlet a = shuffle(s, 0, 2) } }"), "3:1", words},
          {in_kernel("let old = atomic_add(z[0], 1)  if old {\nbarrier() }"), "3:1", words},
          {in_kernel("var a = 0  if local_id.x { a = 1 }  if a {\nbarrier() }"), "3:1", words},
          {in_kernel("var a = 1  var b = 1  while a {\nbarrier()  a = b  b = n[local_id.x] }"), "3:1", words},
      },
      verify);
  EXPECT_NO_THROW(
      verify(parse_text(in_kernel("shared t: i32[8]  if local_id.x < 8 { t[local_id.x] = 1 }  barrier()\n"
                                  "for i in group_id.x..N { if t[0] && s && !local_id.y { barrier() } }"))));
}

TEST(Verify, LaunchesFitTheirKernels) {
  expect_refusals(
      {
          {launching("launch k(x)", "x: f32*, n: i32"), "2:8", "takes 1 buffers and 1 constants, not 1 and 0"},
          {launching("launch k(x)", "x: mut f32*"), "2:8", "'x' is an input"},
          {launching("launch k(x)", "x: f64*"), "2:8", "'x' holds f32, but the kernel's 'x' holds f64"},
          {launching("launch k(y, y)", "p: f32*, q: mut f32*"), "2:8", "'p' and 'q' may be one buffer"},
          {launching("launch k(x, u)", "p: f32*, q: mut f32*"), "2:8", "'p' and 'q' may be one buffer"},
          {launching("launch k(a)", "a: f32"), "2:8", "'a' is i32, but the kernel's 'a' is f32"},
          {launching("launch k(a)", "a: i32 in [0, 9]"), "2:8", "can promise nothing"},
          {launching("launch k(N)", "n: f32"), "2:8", "a size is an integer"},
          {launching("launch k(6)", "n: i32 in [0, 8] align 4"), "2:8", "promised to be in [0, 8] align 4"},
          {launching("launch k() groups(5)", ""), "2:8", "0 to 4 workgroups along x, not 5"},
          {launching("scratch t: u8[1] = [7] launch k(t)", "p: mut u8*"), "2:31", "'t' is a table"},
          {launching("launch k() initialises(y)", ""), "2:8", "starts from no input"},
      },
      verify);
  EXPECT_NO_THROW(
      verify(parse_text(launching("launch k(x, u, a, N) initialises(u)", "p: u32*, q: mut u32*, a: u32, n: u32x2"))));
}

TEST(Verify, NamesTheKernelWhereThereIsNoText) {
  Module module = parse_text(in_kernel("let a = s"));
  module.source = nullptr;
  module.kernels[0].body.push_back(module.kernels[0].body[0]);
  EXPECT_EQ(error_of(ErrorKind::Program, [&] { verify(module); }), "in 'k': 'a' is bound twice");
}

TEST(VerifyLegal, RejectsConditionsThatCastToHasNotSeen) {
  expect_refusals(
      {
          {in_kernel("if u32x4(s) && n[0 +: 4] == 1 { }"), "2:1", "it has no boolx4; cast_to"},
          {in_kernel("let a = select(n[0 +: 4] < 1, x[0 +: 4], 0)"), "2:1", "it has no boolx4"},
          {in_kernel("let a = select(s > 1, x[0 +: 4], 0)"), "2:1", "a condition is bool, not boolx4"},
          {in_kernel("let a = s && n[0] == 1"), "2:1", "a condition is u32, not bool"},
          {in_kernel("let a = s < n[0]"), "2:1", "u32 is compared with i32"},
          {in_kernel("if n[0 +: 4] { }"), "2:1", "a condition is i32x4, not bool"},
      },
      [](const Module& module) { verify_legal(module, named_target("portable-opencl")); });
  const Module masks = parse_text(in_kernel("y[0 +: 4] = mask_select(mask_less(n[0 +: 4], 1), x[0 +: 4], 0)"));
  EXPECT_NO_THROW(verify_legal(masks, named_target("portable-opencl")));
  EXPECT_THAT(error_of(ErrorKind::Program, [&] { verify_legal(masks, named_target("portable-vulkan")); }),
              HasSubstr("no mask_less"));
}

TEST(VerifyLegal, RejectsWhatTheTargetLacks) {
  expect_refusals(
      {
          {in_kernel("let a = i64(s)"), "2:1", "for minimal-vulkan: it has no i64"},
          {in_kernel("let a = f32x8(1) + 1"), "2:1", "more than 4 lanes"},
          {in_kernel("let a = exp(x[0])"), "2:1", "no exp"},
          {in_kernel("let a = s // 3"), "2:1", "no floor_div"},
          {in_kernel("let a = i32(x[0])"), "2:1", "no cast from f32 to i32"},
          {in_kernel("let a = x[n[0 +: 4]]"), "2:1", "a scalar index"},
          {in_kernel("atomic_add(y[0], 1)"), "2:1", "no atomics on f32"},
          {in_kernel("check(s > 0, \"m\")"), "2:1", "a check is left"},
          {in_kernel("let a = shuffle(s, 0, 2)"), "2:1", "in subgroups of 0"},
          {in_kernel("shared t: u8[4]"), "1:15", "'t' holds u8"},
      },
      [](const Module& module) { verify_legal(module, named_target("minimal-vulkan")); });
}

}  // namespace
}  // namespace lanecast::ir::testing
