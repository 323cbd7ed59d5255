// Chains of stencils run as one launch on a GPU, whatever they do at their edges.

#include <fmt/core.h>

#include "schedule/programs.h"
#include "support/named_targets.h"

namespace lanecast::schedule_tests {
namespace {

struct Chain {
  std::string text;
  Sizes sizes;
  std::size_t launches = 1;
};

std::string separable(const std::string& type, const std::string& sample) {
  return fmt::format(R"(fn mirror(p, n) = n - 1 - abs(n - 1 - abs(p))
    kernel k(x: {0}[H, W], tap: f32[13]) -> (y: {0}[H, W]) {{
      down[i < H, j] = sum[t](tap[t] * x[clamp(i + t - 6, 0, H - 1), j])
      y[i, j] = sum[t](tap[t] * ({1})) }})",
                     type, sample);
}

const std::vector<Chain> kChains = {
    {separable("f32", "down[i, clamp(j + t - 6, 0, W - 1)]"), {{"H", 70}, {"W", 140}}},
    {separable("f16", "down[i, max(min(j + t - 9, W - 1), 0)]"), {{"H", 33}, {"W", 131}}},
    {separable("f32", "down[i, j + t - 6] ?? 1"), {{"H", 37}, {"W", 132}}},
    {separable("f32", "down[i, mirror(j + t - 6, W)]"), {{"H", 9}, {"W", 150}}},
    {separable("f32", "down[i, (j + t - 6) % W]"), {{"H", 40}, {"W", 77}}},
    {separable("f32", "down[clamp(i - t, 0, H - 1), clamp(j + t, 0, W - 1)]"), {{"H", 120}, {"W", 60}}},
    // These are not shifts of one formula.
    {separable("f32", "down[i, clamp(j + t - 6, t, W - 1)]"), {{"H", 20}, {"W", 140}}, 2},
    {R"(kernel k(x: u8[H, W, 3], tap: f32[11]) -> (y: u8[H - 10, W - 10, 3]) {
      across[i, j < W - 10, c] = sum[t](abs(tap[t]) * x[i, j + t, c])
      y[i, j, c] = u8(sum[t](abs(tap[t]) * across[i + t, j, 2 - c]) > 100) })",
     {{"H", 60}, {"W", 71}}},
    {R"(kernel k(x: f32[B, H, W], tap: f32[9]) -> (y: f32[B, H, W], z: f32[B, H, W]) {
      a[b < B, i < H, j < W] = sum[t](tap[t] * (x[b, i + t - 4, j] ?? 0))
      c[b < B, i < H, j < W] = sum[t](tap[t] * (a[b, i, j + t - 4] ?? 0))
      y[b, i, j] = sum[t](tap[t] * (c[b, i + t - 4, j] ?? 0)) + a[b, i, j]
      z[b, i, j] = y[b, i, j] * x[b, i, j] })",
     {{"B", 9}, {"H", 35}, {"W", 40}}},
    {R"(kernel k(x: f32[N], tap: f32[31]) -> (y: f32[N - 60]) {
      once[i < N - 30] = sum[t](tap[t] * x[i + t])
      y[i] = sum[t](tap[t] * once[i + t]) })",
     {{"N", 9001}}},
    // An output is stored all the same.
    {R"(kernel k(x: f32[H, W], tap: f32[13]) -> (down: f32[H, W], y: f32[H, W]) {
      down[i, j] = sum[t](tap[t] * (x[i + t, j] ?? 0))
      y[i, j] = sum[t](tap[t] * (down[i, j + t] ?? 0)) })",
     {{"H", 20}, {"W", 40}},
     2},
};

/// So slow at arithmetic that small maps are not simply computed where they are read.
Target small_gpu(Target target) {
  target.hardware = {.f32_multiply_adds = 8, .memory_bytes = 1};
  return as_gpu(target);
}

TEST(Stencils, ChainsAreOneLaunch) {
  for (const char* name : {"h100-vulkan", "minimal-vulkan"}) {
    for (const Chain& chain : kChains) {
      SCOPED_TRACE(chain.text);
      for (const Sizes& fixed : {chain.sizes, Sizes()}) {
        if (fixed.empty() && named_target(name).subgroup_size == 0) continue;
        const frontend::Program program = program_of(chain.text, fixed);
        const ir::Module module = schedule_on_deep_stack(program, small_gpu(named_target(name))).module;
        if (!fixed.empty()) {
          EXPECT_EQ(module.plan.variants[0].launches.size(), chain.launches);
        }
        const harness::Inputs inputs = random_inputs(program, chain.sizes);
        EXPECT_TRUE(agrees_with_reference(program, inputs, harness::interpret(module, inputs))) << name;
      }
    }
  }
}

TEST(Stencils, TilesAreRightOnEveryDevice) {
  for (const Chain& chain : kChains) {
    SCOPED_TRACE(chain.text);
    expect_right_as_on_gpus(program_of(chain.text, chain.sizes), small_gpu);
  }
}

TEST(Stencils, AnImageSmallerThanTheWindowIsRight) {
  const frontend::Program program = program_of(kChains[0].text, {});
  const ir::Module module = schedule_on_deep_stack(program, named_target("h100-vulkan")).module;
  EXPECT_EQ(module.plan.variants[0].launches.size(), 1U);
  for (const std::int64_t width : {1, 5, 12, 13, 16}) {
    const harness::Inputs inputs = random_inputs(program, {{"H", 8}, {"W", width}});
    EXPECT_TRUE(agrees_with_reference(program, inputs, harness::interpret(module, inputs))) << width;
  }
}

TEST(Stencils, ALoopsStepIsOneLaunch) {
  const frontend::Program program = program_of(R"(kernel k(x: f32[H, W], tap: f32[13]) -> (y: f32[H, W]) {
    y = loop[n < 3](u = x) {
      down[i < H, j < W] = sum[t](tap[t] * (u[i + t - 6, j] ?? 0))
      u'[i, j] = sum[t](tap[t] * (down[i, j + t - 6] ?? 0))
    } })",
                                               {{"H", 70}, {"W", 140}});
  const ir::Module module = schedule_on_deep_stack(program, small_gpu(named_target("h100-vulkan"))).module;
  EXPECT_EQ(module.kernels.size(), 2U);
  const harness::Inputs inputs = random_inputs(program, {});
  EXPECT_TRUE(agrees_with_reference(program, inputs, harness::interpret(module, inputs)));
}

}  // namespace
}  // namespace lanecast::schedule_tests
