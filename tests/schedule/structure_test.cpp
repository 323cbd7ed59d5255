// What the schedules make of a program: launches, memory traffic, temporaries and growth.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "schedule/programs.h"
#include "support/named_targets.h"

namespace lanecast::schedule_tests {
namespace {

constexpr const char* kSoftmax = R"(kernel k(x: f16[N, D]) -> (y: f16[N, D]) {
  e[n, d] = exp(x[n, d] - max[k](x[n, k]))
  y[n, d] = e[n, d] / sum[k](e[n, k]) })";

constexpr const char* kLayerNorm = R"(kernel k(x: f16[N, D], gain: f16[D]) -> (y: f16[N, D]) {
  c[n, d] = x[n, d] - mean[k](x[n, k])
  y[n, d] = c[n, d] * rsqrt(mean[k](c[n, k] * c[n, k]) + 1e-5) * gain[d] })";

ir::Module for_gpu(const std::string& text, const Sizes& sizes) {
  return schedule_on_deep_stack(program_of(text, sizes), named_target("h100-vulkan")).module;
}

/// The lanes of each distinct load of a buffer.
std::vector<int> loads_of(const ir::Kernel& kernel, const std::string& buffer) {
  std::vector<int> lanes;
  ir::for_each_node(kernel.body, [&](ir::Expr node) {
    if (node->op == ir::Op::Load && node->buffer->name == buffer) lanes.push_back(node->type.lanes);
  });
  return lanes;
}

template <typename Kind>
int count_statements(const ir::Kernel& kernel) {
  int count = 0;
  ir::for_each_stmt(kernel.body, [&](const ir::Stmt& stmt) { count += stmt.as<Kind>() ? 1 : 0; });
  return count;
}

TEST(Structure, ANormRidesAlongInTheProductOfItsOneRow) {
  const char* text = R"(kernel k(x: f32[K], w: f16[N, K]) -> (y: f32[N]) {
    y[n] = sum[k](x[k] * w[n, k]) * rsqrt(mean[k](x[k] * x[k])) })";
  EXPECT_EQ(for_gpu(text, {{"K", 576}, {"N", 960}}).kernels.size(), 1U);
}

TEST(Structure, AVectorThatManyRowsShareIsMadeOnce) {
  const char* text = R"(kernel k(x: f32[K], gain: f16[K], by: f32, w: f16[N, K]) -> (y: f32[N]) {
    scaled[k] = f16(x[k] * gain[k] * by)
    y[n] = sum[k](scaled[k] * w[n, k]) })";
  EXPECT_EQ(scratch_elements(for_gpu(text, {{"K", 4096}, {"N", 16384}})), 4096);
  EXPECT_EQ(scratch_elements(for_gpu(text, {{"K", 256}, {"N", 1024}})), 0);
}

TEST(Structure, RowsOfAllPairsShareTheLoadsOfOneSegment) {
  const ir::Module module = for_gpu(R"(fn square(x) = x * x
    kernel k(at: f32[M, D], sample: f32[N, D]) -> (y: f32[M]) {
    y[i] = sum[j](exp(-sum[d](square(at[i, d] - sample[j, d])))) })",
                                    {{"M", 16384}, {"N", 16384}, {"D", 8}});
  ASSERT_EQ(module.kernels.size(), 2U);
  EXPECT_GE(loads_of(module.kernels[0], "at").size(), 4 * 2U);
}

TEST(Structure, SoftmaxAndLayerNormAreOneLaunchThatReadsItsInputOnce) {
  for (const char* text : {kSoftmax, kLayerNorm}) {
    for (const std::int64_t length : {128, 2048, 4096, 32768}) {
      const ir::Module module = for_gpu(text, {{"N", 4096}, {"D", length}});
      ASSERT_EQ(module.kernels.size(), 1U);
      const ir::Kernel& kernel = module.kernels.front();
      const std::vector<int> loads = loads_of(kernel, "x");
      const std::int64_t threads = module.plan.variants[0].launches[0].groups[0].evaluate({}) * kernel.workgroup[0];
      EXPECT_EQ(count_statements<ir::For>(kernel), 0);
      EXPECT_EQ(loads, std::vector<int>(4096 * length / threads / 8, 8)) << length;
    }
  }
}

TEST(Structure, ALongRowsMeanAndVarianceComeFromOnePass) {
  const char* text = R"(kernel k(x: f32[N, P, C]) -> (mu: f32[C], var: f32[C]) {
    mu[c] = mean[n, p](x[n, p, c])
    var[c] = mean[n, p]((x[n, p, c] - mu[c]) * (x[n, p, c] - mu[c])) })";
  const ir::Module module = for_gpu(text, {{"N", 64}, {"P", 3136}, {"C", 256}});
  const auto reads_input = [](const ir::Kernel& kernel) { return !loads_of(kernel, "x").empty(); };
  ASSERT_EQ(std::count_if(module.kernels.begin(), module.kernels.end(), reads_input), 1);
  EXPECT_EQ(count_statements<ir::For>(module.kernels.front()), 0);
}

TEST(Structure, ProvenReadsAreNotChecked) {
  const char* text = R"(kernel k(a: f32[N], b: f32[M], t: f32[256], at: u8[N]) -> (y: f32[N + M], z: f32[N - 1]) {
    y[i] = where(i < N, a[i], b[i - N])
    z[i < N - 1] = a[i + 1] - a[N - 2 - i] + t[at[i + 1]] })";
  EXPECT_TRUE(for_gpu(text, {{"N", 100}, {"M", 7}}).plan.faults.empty());
}

TEST(Structure, SubscriptsMadeFromFloatsAreProvenByTheirRange) {
  const auto is_checked = [](const char* subscript) {
    const std::string text =
        fmt::format("kernel k(x: f32[100], t: f32[64]) -> (y: f32[64]) {{ y[i] = x[{}] }}", subscript);
    return !for_gpu(text, {}).plan.faults.empty();
  };
  for (const char* inside : {"i32((i + 0.5) * 1.5)", "i32(clamp(t[i], 0, 99))", "i32(round(sqrt(f32(i)) * 12))",
                             "i32(min(abs(t[i]), 99.5))"})
    EXPECT_FALSE(is_checked(inside)) << inside;
  // A NaN becomes 0.
  for (const char* outside : {"i32((i + 0.5) * 1.6)", "i32(clamp(t[i], 0, 100))", "i32(clamp(t[i], 1, 99)) - 1",
                              "i32(floor(i - 0.5))", "i32(t[i])"})
    EXPECT_TRUE(is_checked(outside)) << outside;
}

TEST(Structure, ACheckThatThreadsWouldRepeatIsMadeOnce) {
  const char* text = R"(kernel k(q: f16[8, 64], turn: f16[16, 64], k: f16[512, 64], at: i32) -> (y: f32[8, 64]) {
    s[i, j] = sum[d](f16(q[i, d] * turn[at, d]) * k[j, d])
    e[i, j] = exp(s[i, j] - max[n](s[i, n]))
    y[i, d] = sum[j](f16(e[i, j]) * k[j, d]) / sum[j](e[i, j]) })";
  int checks = 0;
  for (const ir::Kernel& kernel : for_gpu(text, {}).kernels) checks += count_statements<ir::Check>(kernel);
  EXPECT_EQ(checks, 1);
}

TEST(Structure, EqualTemporariesAreOne) {
  const char* text = R"(kernel k(x: f32[N, K], w: f32[K, N]) -> (y: f32[N, N]) {
    a[i, j] = sum[k](x[i, k] * w[k, j])
    b[m, n] = sum[c](x[m, c] * w[c, n])
    y[i, j] = a[i, j] + b[j, i] })";
  EXPECT_EQ(scratch_elements(for_gpu(text, {{"N", 4096}, {"K", 512}})), 4096 * 4096);
}

TEST(Structure, ABlocksScaleIsTakenOutAndItsRowsShareOneBarrier) {
  const char* text = R"(kernel k<T>(x: T[4096], q: u8[N, 128, 16], s: f16[N, 128]) -> (y: f32[N]) {
    y[i] = sum[k](x[k] * (((q[i, k // 32, k % 16] >> k % 32 // 16 * 4 & 15) - 8) * s[i, k // 32])) })";
  for (const ScalarType type : {ScalarType::F16, ScalarType::F32}) {
    const ir::Module module =
        schedule_on_deep_stack(program_of(text, {{"N", 6144}}, {}, type), named_target("h100-vulkan")).module;
    int tests = 0;
    ir::for_each_node(module.kernels[0].body, [&](ir::Expr node) { tests += node->op == ir::Op::IsInf ? 1 : 0; });
    EXPECT_EQ(tests, type == ScalarType::F16 ? 4 : 0) << "a sum of f32 might overflow without its scale";
    EXPECT_EQ(count_statements<ir::Barrier>(module.kernels[0]), 1);
  }
}

TEST(Structure, OutputsOfOneShapeShareALaunch) {
  const char* text = R"(kernel k(x: f32[N, D], s: f32[N, D]) -> (h: f32[N, D], scale: f32[N], y: f32[N, D]) {
    h[n, d] = x[n, d] + s[n, d]
    scale[n] = rsqrt(mean[d](h[n, d] * h[n, d]))
    y[n, d] = h[n, d] * scale[n] })";
  EXPECT_EQ(for_gpu(text, {{"N", 4096}, {"D", 1024}}).kernels.size(), 1U);
}

TEST(Structure, ReductionsOverReductionsStoreNoSquare) {
  const char* nearest = R"(kernel k(p: f32[N, D], c: f32[N, D]) -> (y: i64[N]) {
    diff[n, k, d] = p[n, d] - c[k, d]
    y[n] = argmin[k](sum[d](diff[n, k, d] * diff[n, k, d])) })";
  const char* bodies = R"(kernel k(p: f32[N, D]) -> (y: f32[N, D]) {
    r[i, j, c] = p[j, c] - p[i, c]
    y[i, c] = sum[j](r[i, j, c] * rsqrt(sum[k](r[i, j, k] * r[i, j, k]) + 0.01)) })";
  for (const std::int64_t features : {3, 16, 200}) {
    EXPECT_LE(scratch_elements(for_gpu(nearest, {{"N", 65536}, {"D", features}})), 65536 * features * 8) << features;
    // With many features each distance has many uses, and is kept, a slab at a time.
    EXPECT_LE(scratch_elements(for_gpu(bodies, {{"N", 65536}, {"D", features}})), features == 3 ? 65536 * 24 : 1 << 27);
  }
}

TEST(Structure, AMapTooLargeToStoreIsRecomputed) {
  const char* text = R"(kernel k(x: f32[N]) -> (y: f32[N]) {
    t[i, j, l] = erf(x[i] * x[j] + x[l])
    y[i] = t[i, i, i] + t[i, 0, N - 1 - i] })";
  EXPECT_EQ(scratch_elements(for_gpu(text, {{"N", 10'000'000}})), 0);
}

TEST(Structure, FormulasOfDynamicSizesStayWithinTheirLimit) {
  const char* text = R"(kernel k(a: u8[B, C, C], b: u8[D, C, C], v: f16[C, B]) -> (s: f32[C, C], o: f32[C, B]) {
    t[i, j] = max[k, l](a[i, k, k] + b[j, k, l])
    s[i < C, j < C] = mean[k < D](sum[l < C](f32(t[(2 * i + k) % B, k])) + j)
    o[i, k] = sum[j](exp(s[i, j] - max[m](s[i, m])) * v[j, k]) / sum[j](exp(s[i, j] - max[m](s[i, m]))) })";
  EXPECT_EQ(for_gpu(text, {}).plan.variants.size(), 3U);
}

TEST(Structure, AConvolutionMayHaveEverySizeDynamic) {
  const char* text = R"(kernel k(x: f16[N, D, H, W, C], w: f16[K, P, Q, R, C], s: size)
      -> (y: f32[N, (D - P) // s + 1, (H - Q) // s + 1, (W - R) // s + 1, K]) {
    y[n, d, i, j, k] = sum[p, q, r, c](x[n, d * s + p, i * s + q, j * s + r, c] * w[k, p, q, r, c]) })";
  EXPECT_EQ(for_gpu(text, {}).plan.variants.size(), 3U);
}

TEST(Structure, LikeGroupsAddNothingToTheConditionOfAVariant) {
  const auto comparisons = [](int length) {
    std::string text = "kernel k(t0: f32[N, D]) -> (y: f32[N, D]) {\n";
    for (int n = 1; n <= length; ++n) text += fmt::format("t{0}[i, j] = cumsum[i](t{1}[i, j])\n", n, n - 1);
    text += fmt::format("y[i, j] = t{}[i, j] }}", length);
    const std::string condition = for_gpu(text, {}).plan.variants[0].condition.to_string();
    return std::count(condition.begin(), condition.end(), '<');
  };
  EXPECT_EQ(comparisons(4), comparisons(2));
}

TEST(Structure, OnlyAnExtentOrADivisorOfZeroLeavesTheFastVariant) {
  const char* text = R"(kernel k(x: f32[N], pad: size, shift: size, period: size) -> (y: f32[N + 2 * pad]) {
    y[i] = (x[i - pad] ?? 0) + (i + shift) % period })";
  const SizeExpr fast = for_gpu(text, {}).plan.variants[0].condition;
  EXPECT_EQ(fast.evaluate(std::array<std::int64_t, 4>{64, 0, 0, 3}), 1);
  EXPECT_EQ(fast.evaluate(std::array<std::int64_t, 4>{0, 1, 1, 3}), 0);
  EXPECT_EQ(fast.evaluate(std::array<std::int64_t, 4>{64, 1, 1, 0}), 0);
}

TEST(Structure, CodeGrowsInProportionToTheProgram) {
  const auto nodes = [](int length, const char* step) {
    std::string text = "kernel k(t0: f32[N, D]) -> (y: f32[N, D]) {\n";
    for (int n = 1; n <= length; ++n) text += fmt::format(fmt::runtime(step), n, n - 1) + "\n";
    return for_gpu(text + fmt::format("y[i, j] = t{}[i, j] }}", length), {{"N", 512}, {"D", 512}}).pool->node_count();
  };
  for (const char* step : {"t{0}[i, j] = t{1}[i, j] * t{1}[i, j] + {0}", "t{0}[i, j] = t{1}[i, j] - max[k](t{1}[i, k])",
                           "t{0}[i, j] = (t{1}[i - 1, j] ?? 0) + (t{1}[i, j + 1] ?? 0) + t{1}[i, j]"}) {
    EXPECT_LT(nodes(200, step), 20 * nodes(20, step)) << step;
  }
}

TEST(Structure, OnlyTablesThatDataIndexLeaveTheCode) {
  const auto tables_in_buffers = [](const std::string& subscript) {
    const frontend::Program program = program_of(
        fmt::format(
            "kernel k(x: u8[N]) -> (y: f32[N]) {{ t = [1, 4, 6, 4.5, 2, 8, 3, 7, 9]\n y[i] = t[{} % 9] * x[i] }}",
            subscript),
        {{"N", 99}});
    const ir::Module module = schedule_on_deep_stack(program, named_target("h100-vulkan")).module;
    const harness::Inputs inputs = random_inputs(program, {});
    EXPECT_TRUE(agrees_with_reference(program, inputs, harness::interpret(module, inputs)));
    return std::ranges::count_if(module.plan.variants[0].scratch, &Scratch::is_table);
  };
  EXPECT_EQ(tables_in_buffers("i"), 0);
  EXPECT_EQ(tables_in_buffers("x[i]"), 1);
}

}  // namespace
}  // namespace lanecast::schedule_tests
