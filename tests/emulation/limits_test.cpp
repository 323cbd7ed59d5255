// What cannot be emulated is refused, and never gives a wrong answer.

#include <gmock/gmock.h>

#include "emulation/targets.h"
#include "support/named_targets.h"

namespace lanecast::emulation_test {
namespace {

using testing::HasSubstr;

std::string refusal_on_minimal(const std::string& kernel) {
  const ir::Module module = harness::parse("lcir 1 kernel " + kernel);
  return error_of(ErrorKind::Program, [&] { harness::compile(module, named_target("minimal-vulkan")); });
}

TEST(Limits, NameTheNeedAndTheTarget) {
  EXPECT_THAT(refusal_on_minimal("k(x: f32) -> (y: f32[1]) workgroup(1) groups(1) { y[0] = f32(f64(x) / 3) }"),
              HasSubstr("kernel 'k' uses f64, which minimal-vulkan does not have"));
  EXPECT_THAT(refusal_on_minimal("k() -> (y: i32[1]) workgroup(16, 16) groups(1) { y[0] = 1 }"),
              HasSubstr("256 threads in its workgroup, but minimal-vulkan allows 128"));
  EXPECT_THAT(refusal_on_minimal("k() -> (y: i32[1]) workgroup(1, 1, 128) groups(1) { y[0] = 1 }"),
              HasSubstr("128 threads along axis z of its workgroup, but minimal-vulkan allows 64"));
  EXPECT_THAT(
      refusal_on_minimal("k() -> (y: i32[1]) workgroup(1) groups(1) { shared t: i32[4097]  t[0] = 1  y[0] = t[0] }"),
      HasSubstr("16388 bytes of shared memory, but minimal-vulkan allows 16384"));
  EXPECT_THAT(refusal_on_minimal("k() -> (y: i32[1]) workgroup(32) groups(1) {"
                                 " matrix m: accumulator f32[16, 16] team(32)  matrix_fill(m, 0.0) }"),
              HasSubstr("target 'minimal-vulkan' has no matrix unit for 'm'"));
}

ir::Module nested_loops(const std::string& outer) {
  return harness::parse(fmt::format(R"(lcir 1
    kernel spin(n: i32) -> (y: u32[1]) workgroup(1) groups(1) {{
      var state = u32(n)
      for i in 0..{} {{ for j in 0..100 unroll 1 {{ state = state * 1664525 + (state >> 7) + 1 }} }}
      y[0] = state
    }})",
                                    outer));
}

// Newer versions of the driver have no limit, so past it the right answer will do as well as the fault.
TEST(LoopLimit, NeverGivesAWrongAnswer) {
  const ir::Module module = nested_loops("n");
  for (const std::uint64_t rounds : {600, 700}) {
    const harness::Inputs inputs = {{harness::pack(I32, {rounds})}};
    const std::vector<harness::Bytes> expected = harness::interpret(module, inputs);
    for (const auto& device : harness::devices()) {
      try {
        EXPECT_EQ(harness::run(device, harness::compile(module, device->target()), inputs), expected);
      } catch (const Error& error) {
        EXPECT_EQ(rounds, 700);
        EXPECT_EQ(error.kind(), ErrorKind::Data);
        EXPECT_THAT(error.what(), HasSubstr("a thread of kernel 'spin' needs more than the 65535 loop iterations"));
      }
    }
  }
}

TEST(LoopLimit, CostsNothingWhereLoopsAreShort) {
  const Target target = named_target("minimal-vulkan");
  EXPECT_TRUE(harness::compile(nested_loops("600"), target).plan.faults.empty());
  EXPECT_EQ(harness::compile(nested_loops("700"), target).plan.faults.size(), 1);
}

}  // namespace
}  // namespace lanecast::emulation_test
