// Work along the rows of a tensor and reductions down its columns share one read.

#include <algorithm>

#include "schedule/programs.h"
#include "support/named_targets.h"

namespace lanecast::schedule_tests {
namespace {

struct Both {
  std::string text;
  Sizes sizes;
  int reads = 1;  ///< Launches that read `x`.
};

const std::vector<Both> kBands = {
    {R"(kernel k(x: f16[N, D], dy: f16[N, D], gain: f16[D], centre: f32[N])
          -> (dx: f16[N, D], dgain: f32[D], dbias: f32[D]) {
      u[n, d]  = x[n, d] - centre[n]
      g[n, d]  = dy[n, d] * gain[d]
      dx[n, d] = g[n, d] - mean[e](g[n, e]) - u[n, d] * mean[e](g[n, e] * u[n, e])
      dgain[d] = sum[n](dy[n, d] * u[n, d])
      dbias[d] = sum[n](dy[n, d]) })",
     {{"N", 19}, {"D", 1032}}},
    // The columns use each row's result.
    {R"(kernel k(x: f32[N, D], w: f32[D]) -> (g: f32[D]) {
      g[d] = mean[n](sigmoid(sum[e](x[n, e] * w[e])) * x[n, d]) })",
     {{"N", 203}, {"D", 44}}},
    {R"(kernel k(x: i32[N, D]) -> (down: i32[D], across: i32[N], top: i32[D]) {
      down[d] = sum[n](x[n, d])
      across[n] = min[d](x[n, d])
      top[d] = max[n](x[n, d] - i32(n)) })",
     {{"N", 131}, {"D", 101}}},
    {R"(kernel k(x: bf16[B, N, 3, D], mask: bool[B, N]) -> (y: bf16[B, N, 3, D], bias: f32[3, D], total: f32) {
      y[b, n, h, d] = where(mask[b, n], x[b, n, h, d], 1)
      bias[h, d] = sum[n, b](y[b, n, h, d])
      total = sum[b, n, h, d](abs(x[b, n, h, d])) })",
     {{"B", 5}, {"N", 37}, {"D", 16}}},
    {R"(kernel k(x: f32[N, D]) -> (y: f32[N, D], top: f32[N], any: bool[D]) {
      top[n] = max[d](x[n, d])
      y[n, d] = exp(x[n, d] - top[n]) / sum[e](exp(x[n, e] - top[n]))
      any[d] = max[n](x[n, d] == top[n]) })",
     {{"N", 70}, {"D", 300}}},
    // A row's result is not at hand in another row, and the rows may wait for the columns.
    {R"(kernel k(x: f32[N, D]) -> (across: f32[N], down: f32[D]) {
      across[n] = sum[d](x[n, d])
      down[d] = sum[n](x[n, d] * across[N - 1 - n]) })",
     {{"N", 203}, {"D", 44}},
     2},
    {R"(kernel k(x: f32[N, D]) -> (across: f32[N]) {
      down[d] = sum[n](x[n, d])
      across[n] = sum[d](x[n, d] * down[d]) })",
     {{"N", 203}, {"D", 44}},
     2},
};

int reads_of_first_input(const ir::Module& module) {
  return static_cast<int>(std::ranges::count_if(module.plan.variants[0].launches, [](const Launch& launch) {
    return std::ranges::count(launch.buffers, BufferRef{BufferRef::Kind::Input, 0}) > 0;
  }));
}

TEST(Bands, ATensorIsReadOnce) {
  for (const char* name : {"h100-vulkan", "portable-opencl"}) {
    for (const Both& both : kBands) {
      SCOPED_TRACE(both.text);
      const frontend::Program program = program_of(both.text, both.sizes);
      const ir::Module module = schedule_on_deep_stack(program, as_gpu(named_target(name))).module;
      EXPECT_EQ(reads_of_first_input(module), both.reads) << name;
      const harness::Inputs inputs = random_inputs(program, {});
      EXPECT_TRUE(agrees_with_reference(program, inputs, harness::interpret(module, inputs))) << name;
    }
  }
}

TEST(Bands, AnyCountOfRowsIsRight) {
  const frontend::Program program = program_of(kBands[1].text, {{"D", 20}});
  const ir::Module module = schedule_on_deep_stack(program, as_gpu(named_target("h100-vulkan"))).module;
  EXPECT_EQ(reads_of_first_input(module), 1);
  for (const std::int64_t rows : {1, 2, 33, 1000}) {
    const harness::Inputs inputs = random_inputs(program, {{"N", rows}});
    EXPECT_TRUE(agrees_with_reference(program, inputs, harness::interpret(module, inputs))) << rows;
  }
}

TEST(Bands, AreRightOnEveryDevice) {
  for (const Both& both : kBands) {
    SCOPED_TRACE(both.text);
    expect_right_as_on_gpus(program_of(both.text, both.sizes), [](const Target& target) { return as_gpu(target); });
  }
}

}  // namespace
}  // namespace lanecast::schedule_tests
