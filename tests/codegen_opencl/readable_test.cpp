// Generated code is read by people.

#include <gmock/gmock.h>

#include "harness/harness.h"
#include "support/named_targets.h"

namespace lanecast::readable_test {
namespace {

using testing::HasSubstr;

TEST(Readable, LongMathsIsWrittenOnce) {
  const ir::Module module = harness::parse(R"(lcir 1 kernel k(x: f32[8]) -> (y: f32[8]) {
    y[0 +: 4] = exp(x[0 +: 4])  y[4 +: 4] = exp(x[4 +: 4]) })");
  const std::string code = harness::compile(module, named_target("portable-opencl")).kernels[0].code;
  EXPECT_THAT(code, HasSubstr("= lc_exp_float4(x_value);"));
  EXPECT_THAT(code, HasSubstr("= lc_exp_float4(x_value_1);"));
  EXPECT_EQ(code.find("88.72"), code.rfind("88.72"));
}

TEST(Readable, ADescriptionStaysAComment) {
  ir::Module module = harness::parse("lcir 1 kernel k(n: i32) -> (y: i32[1]) { y[0] = n }");
  module.kernels[0].description =
      "y = n \\\nnaïve */ \r#error ?"
      "?/\n\nlast \\ ";
  EXPECT_THAT(harness::compile(module, named_target("portable-opencl")).kernels[0].code,
              HasSubstr("// y = n\n// naïve *\n// #error ??\n// last\n__attribute__"));
  EXPECT_TRUE(harness::agrees_with_interpreter(module, {{harness::bytes_of<int>({7})}}));
}

}  // namespace
}  // namespace lanecast::readable_test
