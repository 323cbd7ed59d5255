#include "lanecast/glsl.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "common/errors.h"
#include "lanecast/error.h"

namespace lanecast {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string kScale = R"(#version 450
layout(local_size_x = 2) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Arguments { float alpha; uint n; };
void main() {
  uint i = gl_GlobalInvocationID.x;
  if (i < n) y[i] = alpha * x[i];
}
)";

NativeCode scale(const std::string& source) {
  return compile_glsl(source, "(x: f32[N], alpha: f32) -> (y: f32[N])", "(N + 1) // 2");
}

std::string refusal(const std::string& source) {
  return error_of(ErrorKind::Program, [&] { scale(source); });
}

TEST(Glsl, SharesTensorsWithCompiledKernels) {
  const Options options = {.device = Device("vulkan")};
  const Kernel increment = compile("kernel increment(x: f32[N]) -> (y: f32[N]) { y[i] = x[i] + 1 }", options);
  const Kernel shader = native_kernel(scale(kScale), options);
  const Tensor first = increment(std::vector<float>{1, 2, 3, 4, 5});
  EXPECT_THAT(increment(shader(first, 10.0)).to_vector<float>(), ElementsAre(21, 31, 41, 51, 61));
}

TEST(Glsl, TakesTheWorkgroupFromTheShader) {
  const NativeCode code = scale("#version 450\nlayout(local_size_x = 8, local_size_z = 2) in;\nvoid main() {}");
  EXPECT_THAT(code.workgroup, ElementsAre(8, 1, 2));
}

TEST(Glsl, ReadsTextAsWindowsSavesIt) {
  std::string saved = "\xef\xbb\xbf";
  for (const char letter : kScale) saved += letter == '\n' ? "\r\n" : std::string(1, letter);
  EXPECT_EQ(scale(saved).code, scale(kScale).code);
}

TEST(Glsl, ReportsFaultsWithTheirLines) {
  EXPECT_THAT(refusal("#version 450\nvoid main() {\n  missing = 1;\n}"), HasSubstr("shader:3: 'missing'"));
  EXPECT_THAT(refusal("#version 450\n"), HasSubstr("entry point"));
  EXPECT_THAT(refusal(""), HasSubstr("does not compile"));
}

}  // namespace
}  // namespace lanecast
