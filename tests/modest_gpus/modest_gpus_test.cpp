// Each kind of launch keeps within the limits of GPUs that allow less than an H100, and is right there.

#include <fmt/core.h>

#include "ir/needs.h"
#include "schedule/programs.h"
#include "support/named_targets.h"

namespace lanecast::schedule_tests {
namespace {

struct Work {
  std::string name;
  std::string text;  ///< `M`, `N` and `K` are its sizes.
  Sizes large;
  Sizes small;
};

void PrintTo(const Work& work, std::ostream* out) { *out << work.name; }

Sizes sizes(int m, int n, int k = 1) { return {{"M", m}, {"N", n}, {"K", k}}; }

std::string attention(std::string_view type) {
  return fmt::format(R"((q: {0}[M, K], k: {0}[N, K], v: {0}[N, K]) -> (o: f32[M, K]) {{
    s[i, j] = sum[d](q[i, d] * k[j, d]) * 0.125; top[i] = max[j](s[i, j]); e[i, j] = exp(s[i, j] - top[i])
    o[i, d] = sum[j](e[i, j] * v[j, d]) / sum[j](e[i, j]) }})",
                     type);
}

const Work kTransposedHalves = {
    "halves_depth_first", "(a: f16[K, M], b: f16[K, N]) -> (c: f32[M, N]) { c[i, j] = sum[k](a[k, i] * b[k, j]) }",
    sizes(16, 4096, 4096), sizes(16, 72, 80)};
const Work kLinearHalves = {"halves_depth_last",
                            "(a: f16[M, K], b: f16[N, K]) -> (c: f32[M, N]) { c[i, j] = sum[k](a[i, k] * b[j, k]) }",
                            sizes(16, 4096, 4096), sizes(40, 48, 72)};

// clang-format off
const Work kWorks[] = {
    {"map", "(x: f16[M, N], b: f32[N]) -> (y: f16[M, N]) { y[i, j] = x[i, j] + b[j] }", sizes(8192, 4099), sizes(37, 61)},
    {"transpose", "(x: f32[M, N]) -> (y: f32[N, M]) { y[j, i] = x[i, j] }", sizes(8192, 8192), sizes(70, 96)},
    {"softmax", "(x: f16[M, N]) -> (y: f16[M, N]) { e[i, j] = exp(x[i, j] - max[k](x[i, k])); y[i, j] = e[i, j] / sum[k](e[i, k]) }", sizes(4096, 8192), sizes(5, 1000)},
    {"column_sums", "(x: f32[M, N]) -> (y: f32[N]) { y[j] = sum[i](x[i, j]) }", sizes(65536, 1000), sizes(300, 36)},
    {"whole_argmax", "(x: f32[N]) -> (y: i64) { y = argmax[i](x[i]) }", sizes(1, 1 << 24), sizes(1, 20001)},
    {"scan", "(x: i32[M, N]) -> (y: i32[M, N]) { y[i, j] = cumsum[j](x[i, j]) }", sizes(2, 1 << 23), sizes(2, 9001)},
    {"sort", "(x: f32[M, N]) -> (y: f32[M, N]) { y[i, j] = sort[j](x[i, j]) }", sizes(65536, 16), sizes(3, 20)},
    {"histogram", "(x: u8[N]) -> (y: i32[256]) { y[x[i]] += 1 for i }", sizes(1, 1 << 26), sizes(1, 20000)},
    {"product", "(a: f32[M, K], b: f32[K, N]) -> (c: f32[M, N]) { c[i, j] = sum[k](a[i, k] * b[k, j]) }", sizes(4096, 4096, 4096), sizes(37, 50, 45)},
    {"bytes", "(a: i8[M, K], b: i8[N, K]) -> (c: i32[M, N]) { c[i, j] = sum[k](a[i, k] * b[j, k]) }", sizes(4096, 4096, 4096), sizes(24, 40, 96)},
    kTransposedHalves,
    kLinearHalves,
    {"nearest", "(p: f32[M, K], c: f32[N, K]) -> (y: i64[M]) { y[i] = argmin[j](sum[d](abs(p[i, d] - c[j, d]))) }", sizes(65536, 1000, 64), sizes(50, 90, 33)},
    {"attention", attention("f32"), sizes(4096, 4096, 128), sizes(20, 70, 12)},
    {"attention_of_halves", attention("f16"), sizes(4096, 4096, 128), sizes(20, 70, 16)},
};
// clang-format on

ir::Module module_for(const frontend::Program& program, const Target& target, const schedule::Choices& choices = {}) {
  return schedule_on_deep_stack(program, target, {.choices = choices}).module;
}

void expect_within_limits(const ir::Module& module, const Target& target) {
  ASSERT_FALSE(module.kernels.empty());
  for (const ir::Kernel& kernel : module.kernels) {
    EXPECT_LE(kernel.workgroup[0] * kernel.workgroup[1] * kernel.workgroup[2], target.max_workgroup_threads);
    EXPECT_LE(ir::shared_bytes_used(kernel), ir::shared_bytes_allowed(target));
  }
}

/// By default, and with each value of each knob.
void expect_every_choice_within_limits(const frontend::Program& program, const Target& target) {
  const schedule::Scheduled preferred = schedule_on_deep_stack(program, target);
  expect_within_limits(preferred.module, target);
  for (const schedule::Knob& knob : preferred.knobs) {
    for (const std::int64_t value : knob.values) {
      SCOPED_TRACE(fmt::format("{}={}", knob.name, value));
      if (value != knob.chosen) expect_within_limits(module_for(program, target, {{knob.name, value}}), target);
    }
  }
}

/// An executing driver, given the schedules of a small GPU.
Target as_gpu(const runtime::Device& device, const char* design) {
  Target target = device.target();
  target.cpu = false;
  target.compute_units = 1;
  target.hardware = named_target(design).hardware;
  return target;
}

class EachKind : public testing::TestWithParam<Work> {
 protected:
  static frontend::Program program_at(const Sizes& sizes) { return program_of("kernel k" + GetParam().text, sizes); }
};

TEST_P(EachKind, KeepsWithinEachNamedTargetAndAnyCountOfThreads) {
  const frontend::Program program = program_at(GetParam().large);
  for (NamedTarget named : named_targets()) {
    for (const int threads : {named.target.max_workgroup_threads, 96, 32, 8, 1}) {
      SCOPED_TRACE(fmt::format("{} with {} threads", named.target.name, threads));
      named.target.max_workgroup_threads = threads;
      expect_within_limits(module_for(program, named.target), named.target);
    }
  }
}

TEST_P(EachKind, OffersNoKnobPastTheLimits) {
  for (const auto& [name, threads] : {std::pair{"geforce-opencl", 64}, {"mobile-vulkan", 16}}) {
    SCOPED_TRACE(name);
    Target target = named_target(name);
    target.max_workgroup_threads = threads;
    expect_every_choice_within_limits(program_at(GetParam().large), target);
  }
}

TEST_P(EachKind, RunsRightWithFewThreadsAndRegisters) {
  const frontend::Program program = program_at(GetParam().small);
  for (const auto& device : harness::devices()) {
    if (device->target().format != CodeFormat::SpirV) continue;  // PoCL is slow to build barriers.
    for (const int threads : {64, 8}) {
      Target target = as_gpu(*device, "mobile-vulkan");
      target.max_workgroup_threads = threads;
      EXPECT_TRUE(matches_reference(program, harness::compile(module_for(program, target), target), device, {}))
          << threads << " threads on " << target.name;
    }
  }
}

TEST_P(EachKind, IsRightWithTheSubgroupsAndMatricesOfAmdAndIntel) {
  const frontend::Program program = program_at(GetParam().small);
  const harness::Inputs inputs = random_inputs(program, {});
  for (const char* name : {"rdna3-vulkan", "arc-vulkan"}) {
    Target target = named_target(name);
    target.compute_units = 1;
    const ir::Module module = module_for(program, target);
    EXPECT_TRUE(agrees_with_reference(program, inputs, harness::interpret(module, inputs))) << name;
    harness::compile(module, target);
  }
}

INSTANTIATE_TEST_SUITE_P(OfLaunch, EachKind, testing::ValuesIn(kWorks), testing::PrintToStringParamName());

// NVIDIA's compiler adds a few bytes of its own to a kernel's shared memory.
TEST(GeForce, NoTileTakesTheWhole48KiB) {
  const Target target = named_target("geforce-opencl");
  ASSERT_LT(ir::shared_bytes_allowed(target), 48 << 10);
  for (const Work& work : {kTransposedHalves, kLinearHalves}) {
    const frontend::Program program = program_of("kernel k" + work.text, work.large);
    EXPECT_FALSE(module_for(program, target).kernels[0].matrices.empty());
    expect_every_choice_within_limits(program, target);
  }
}

TEST(WithoutSharedLongAtomics, WideSumsAreStillScattered) {
  for (const char* type : {"f64", "i64"}) {
    const frontend::Program program =
        program_of(fmt::format("kernel k(x: {0}[N], at: u8[N]) -> (y: {0}[10]) {{ y[at[i]] += x[i] for i }}", type),
                   {{"N", 5000}});
    for (const auto& device : harness::devices()) {
      Target target = as_gpu(*device, "arc-vulkan");
      target.shared_int64_atomics = false;
      if (!target.int64_atomics && type[0] == 'f') continue;  // PoCL has them.
      EXPECT_TRUE(matches_reference(program, harness::compile(module_for(program, target), target), device, {}))
          << type << " on " << target.name;
    }
  }
}

}  // namespace
}  // namespace lanecast::schedule_tests
