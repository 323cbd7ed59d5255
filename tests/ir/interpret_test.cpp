#include "ir/interpret.h"

#include <gmock/gmock.h>

#include "helpers.h"
#include "ir/verify.h"

namespace lanecast::ir::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

using Integers = std::vector<std::int32_t>;

void run(const std::string& text, const Integers& x, Integers& y) {
  const Module module = parse_text(text);
  verify(module);
  interpret(module, {{std::ssize(x)}, {std::as_bytes(std::span(x))}, {std::as_writable_bytes(std::span(y))}});
}

/// Runs a body that starts on line 2, on x = 1 … 8 and y = -1.
Integers run_body(const std::string& grid, const std::string& body) {
  Integers y(8, -1);
  run("lcir 1 kernel k(x: i32[N]) -> (y: i32[8]) " + grid + " {\n" + body + "\n}", {1, 2, 3, 4, 5, 6, 7, 8}, y);
  return y;
}

TEST(Interpret, GivesEachStatementItsMeaning) {
  const std::tuple<std::string, std::string, Integers> cases[] = {
      {"workgroup(2, 2) groups(1, 1, 2)",
       "y[group_id.z * 4 + local_id.y * 2 + local_id.x] = group_id.z * 100 + local_id.y * 10 + local_id.x",
       {0, 1, 10, 11, 100, 101, 110, 111}},
      {"groups(0)", "y[0] = 1", {-1, -1, -1, -1, -1, -1, -1, -1}},
      {"",
       "$1 = ramp(6, 1, 4)  y[0 +: 4] = x[$1 if $1 < N]  y[i32x2(7, 5) if boolx2(true, false)] = 9",
       {7, 8, 0, 0, -1, -1, -1, 9}},
      {"workgroup(8)",
       "var t = 0  for i in 0..local_id.x step 2 { t = t + x[i] }  y[local_id.x] = t",
       {0, 1, 1, 4, 4, 9, 9, 16}},
      {"", "var n = 3  for i in 0..n { n = n + 1  y[i] = n }", {4, 5, 6, -1, -1, -1, -1, -1}},
      {"workgroup(8)",
       "var v = x[local_id.x]  var t = 0  while v > 1 { v = v >> 1  t = t + 1 }  y[local_id.x] = t",
       {0, 1, 1, 2, 2, 2, 2, 3}},
      {"", "var a = 1  $1 = a * 2  let b = $1  a = $1  y[0] = b  y[1] = $1", {2, 4, -1, -1, -1, -1, -1, -1}},
      {"workgroup(4) groups(2)",
       "shared t: i32[4]  let i = group_id.x * 4 + local_id.x  t[local_id.x] = x[i]  barrier()  y[i] = t[3 - "
       "local_id.x]",
       {4, 3, 2, 1, 8, 7, 6, 5}},
      {"workgroup(8)",
       "private p: i32[1]  constant c: i32[2] = [10, -20]  p[0] = c[local_id.x & 1]  y[local_id.x] = p[0]",
       {10, -20, 10, -20, 10, -20, 10, -20}},
      {"workgroup(8)",
       "let v = shuffle(x[local_id.x], (local_id.x + 1) % 4, 4)  y[local_id.x] = v",
       {2, 3, 4, 1, 6, 7, 8, 5}},
      {"workgroup(8)",
       "let v = x[local_id.x]  atomic_add(y[0], v)  atomic_min(y[1], -v)  atomic_max(y[2], v)  atomic_and(y[3], v | "
       "16)\n"
       "atomic_exchange(y[4 if v == 3], 0)  atomic_or(y[4], v)  let old = atomic_compare_exchange(y[5], -1, 7)  "
       "atomic_add(y[6], old)",
       {35, -8, 8, 16, 15, 7, 47, -1}},
      // Each lane takes its own branch, and a guarded lane reads nothing.
      {"",
       "let i = ramp(0, 4, 4)  var v = i32x4(0)  if i < N { v = x[i]  if v > 1 { y[4 +: 4] = 9 } } else { v = -i }  "
       "y[0 +: 4] = v",
       {1, 5, -8, -12, -1, 9, -1, -1}},
      {"",
       "if i32x4(0) { y[0 +: 4] = x[99] } else { var t = 1  t = t + 1  y[0 +: 4] = t }",
       {2, 2, 2, 2, -1, -1, -1, -1}},
  };
  for (const auto& [grid, body, expected] : cases) EXPECT_EQ(run_body(grid, body), expected) << body;
}

TEST(Interpret, ReportsWhatADeviceWouldLeaveUndefined) {
  const Refusal refusals[] = {
      {"y[local_id.x * 4] = 0", "2:1",
       "element 8 is outside 'y', which has room for 8 (thread 2 of workgroup 0, 0, 0)"},
      {"let a = 1\nlet b = select(false, x[-1], 0)", "3:1", "element -1 is outside 'x'"},
      {"let a: i32 in [0, 2] = x[local_id.x]", "2:1", "'a' is 3, but is promised to be in [0, 2]"},
      {"var a: i32 align 2 = 0\na = 3", "3:1", "'a' is 3"},
      {"for i in 2147483646..2147483647 step 2 { }", "2:1", "wraps"},
      {"for i in 0..1 step x[0] - 1 { }", "2:1", "above 0, not 0"},
      {"let a = shuffle(1, x[7], 4)", "2:1", "a team of 4 has no member 8"},
      {"shared t: i32[4]  t[local_id.x] = 1\nlet a = t[0]", "3:1", "a race: another thread wrote element 0 of 't'"},
      {"shared t: i32[4]  let a = t[0]\nt[local_id.x] = 1", "3:1", "a race: another thread read element 0"},
      {"shared t: i32[4]\nt[0] = local_id.x", "3:1", "a race"},
  };
  for (const Refusal& refusal : refusals) {
    const std::string message = error_of(ErrorKind::Program, [&] { run_body("workgroup(4)", refusal.text); });
    EXPECT_THAT(message, StartsWith("k.lcir:" + refusal.place + ": error: ")) << refusal.text;
    EXPECT_THAT(message, HasSubstr(refusal.words));
  }
}

TEST(Interpret, RefusesAWorkgroupThatItCannotHold) {
  EXPECT_THAT(error_of(ErrorKind::Program, [] { run_body("workgroup(4096)", "private p: f64[1000000]"); }),
              HasSubstr("limit of 4 GiB"));
}

TEST(Interpret, TheGreatestFaultIsReported) {
  const auto fault = [](const std::string& grid, const std::string& body) {
    return error_of(ErrorKind::Data, [&] { run_body(grid, body); });
  };
  EXPECT_EQ(fault("", R"(check(N > 0, "a")  check(x[0 +: 4] < 4, "b")  check(N < 0, "a"))"), "b");
  EXPECT_EQ(fault("", R"(if x[0 +: 4] < 4 { check(x[0 +: 4] < 4, "a") })"), "no error");
  EXPECT_EQ(fault(R"(require N < 8, "too long")", ""), "too long");
}

TEST(Interpret, FollowsThePlan) {
  const std::string text = R"(lcir 1
    program p(x: i32[N]) -> (y: i32[N] = x) {
      fault "three"
      variant if N == 2 {
        scratch t: i32[N]
        launch double(x, t) groups(N)
        launch double(x, y) groups(N) initialises(y)
        launch add(t, y, N * 100) groups(N)
      }
      variant if N == 3 { launch raise($fault) }
    }
    kernel double(from: i32*, to: mut i32*) { to[group_id.x] = from[group_id.x] * 2 }
    kernel add(bytes: u8*, to: mut i32*, n: u32x2) { to[group_id.x] = to[group_id.x] + i32(bytes[group_id.x * 4]) + i32(n[0]) }
    kernel raise(word: mut u32*) { word[0] = 1 })";
  Integers x = {1, 2};
  Integers y(2);
  run(text, x, y);
  EXPECT_THAT(y, ElementsAre(204, 208));
  run(text, x, x);
  EXPECT_THAT(x, ElementsAre(203, 206));
  Integers three(3);
  EXPECT_EQ(error_of(ErrorKind::Data, [&] { run(text, three, three); }), "three");
  EXPECT_EQ(error_of(ErrorKind::Data, [&] { run(text, three, y); }), "'y' takes 12 bytes, not 8");
  Integers four(4);
  EXPECT_THAT(error_of(ErrorKind::Data, [&] { run(text, four, four); }), HasSubstr("no variant"));
}

}  // namespace
}  // namespace lanecast::ir::testing
