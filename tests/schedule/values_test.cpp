// Every layout that the schedules can choose gives the reference's values. The software drivers also run the layouts
// meant for GPUs. LANECAST_TEST_THOROUGH=N tries every combination on every device, and N random sets of knobs.

#include <cstdlib>
#include <random>

#include "schedule/programs.h"

namespace lanecast::schedule_tests {
namespace {

struct Case {
  std::string name;
  std::string text;
  std::vector<Sizes> sizes;
};

void PrintTo(const Case& tested, std::ostream* out) { *out << tested.text; }

std::vector<Sizes> matrices(std::initializer_list<std::pair<int, int>> shapes) {
  std::vector<Sizes> all;
  for (const auto& [m, n] : shapes) all.push_back({{"M", m}, {"N", n}});
  return all;
}

const std::vector<Sizes> kMaps = matrices({{64, 96}, {37, 61}, {1, 3}, {0, 5}});
const std::vector<Sizes> kRows = matrices({{48, 512}, {131, 77}, {2, 20001}, {9000, 20}, {3, 0}});
const std::vector<Sizes> kFullRows = matrices({{48, 512}, {131, 77}, {2, 40000}, {9000, 20}, {1, 1}});

// clang-format off
const Case kCases[] = {
    {"broadcast", "(x: f16[M, N], b: f16[N], s: f32[M]) -> (y: f16[M, N]) { y[i, j] = x[i, j] * s[i] + b[j] }", kMaps},
    {"normed_product", "(x: f32[N], w: f16[M, N]) -> (y: f32[M]) { y[i] = sum[j](x[j] * w[i, j]) * rsqrt(1 + sum[j](x[j] * x[j])) }", kRows},
    {"transpose", "(x: f16[M, N], z: u8[N, M]) -> (y: f32[N, M]) { y[j, i] = x[i, j] + z[j, i] }", kMaps},
    {"stencil", "(x: f32[M, N]) -> (y: f32[M, N]) { y[i, j] = sum[r < 3, s < 3]((x[i + r - 1, j + s - 1] ?? 0.5) * (r + 2 * s)) }", kMaps},
    {"strided", "(x: i16[M, N]) -> (y: i32[M, N // 2]) { y[i, j] = x[i, 2 * j] - x[M - 1 - i, N - 1 - j] }", kMaps},
    {"rearranged", "(x: f16[M, N]) -> (y: f32[M, N]) { y[i, j] = (x[i, j ^ 1] ?? 0) + 2 * x[i // 2, j // 2] + 4 * x[clamp(i - 1, 0, M - 1), clamp(j + 2, 0, N - 1)] + 8 * (x[i, (j + 5) | 2] ?? 1) }", kMaps},
    {"short_last_axis", "(x: u8[M, N, 3]) -> (y: f32[M, N, 3]) { y[i, j, c] = x[i, j, 2 - c] / (1.0 + sum[k](x[i, j, k])) }", kMaps},
    {"gather", "(t: f16[10, N], at: i32[M]) -> (y: f16[M, N], z: f32[N, M]) { y[i, j] = t[at[i], j]; z[j, i] = t[at[i] + 1, j] ?? -1 }", kMaps},
    {"guarded_twice", "(x: f32[M, N]) -> (y: f32[M, N]) { y[i, j] = where(j > 0, x[i, j - 1], 0) + where(j > 1 && i > 0, x[i, j - 1], 1) }", kMaps},
    {"shifted_gather", "(x: f32[M, N], at: u8[N]) -> (y: f32[M, N]) { t[i, j] = x[i, (at[j] - 1) % N + 0 * j]; y[i, j] = t[i - 1, j + 1] ?? 0 }", kMaps},
    {"divisor_out_of_range", "(x: f32[M, N]) -> (y: f32[M, N]) { t[i, j < N] = x[i, 7 % (j + 1)]; y[i, j] = x[i, j] + (t[i, j * 1000000 - 30000000] ?? 0) }", matrices({{4, 96}, {3, 61}})},
    {"wrapping_sizes", "(x: u8[N], M: size) -> (y: i64[N], z: i64[N]) { y[i] = M * M * M * 3 // 3 + x[i] * M * M * M * M; z[i] = ((i % 2 + M) * 6364136223846793005 + 6442695040888963407) >> 33 }", matrices({{1500001, 16}, {1001, 1}, {0, 5}})},
    {"unrolled_constants", "(x: i32[M, N]) -> (y: i64[M, N]) { y[i, j] = x[i, j] + sum[k < 2]((i64(1) << (62 + k)) % 7 + (x[(k // k) ^ (1 << 31), j] ?? 1)) }", matrices({{4, 16}, {3, 5}})},
    {"stencil_of_stencils", "(x: f32[M, N]) -> (y: f32[M - 4, N - 4]) { g[i < M - 2, j < N - 2] = sum[t < 3](x[i + t, j + 2] - x[i + 2, j + t]); y[i, j] = sum[r < 3, s < 3](g[i + r, j + s] * g[i + r, j + s]) }", matrices({{133, 136}, {9, 11}})},
    {"long_windows", "(x: f32[N + 300], w: f32[M], N: size) -> (y: f32[N], z: f32[N]) { y[i] = sum[t](w[t] * x[i + t]); z[i] = max[r < 5, s < 19](x[i + 40 * r - s] ?? 0) }", matrices({{75, 9002}, {5, 3}})},
    {"packed_weights", "(x: f16[32 * N], q: u8[M, N, 16], s: f16[M, N]) -> (y: f32[M]) { y[i] = sum[k](x[k] * ((q[i, k // 32, k % 16] >> k % 32 // 16 * 4 & 15) - 8) * s[i, k // 32]) }", matrices({{130, 40}, {3, 1}})},
    {"row_sums", "(x: f32[M, N]) -> (y: f32[M], z: i32[M]) { y[i] = sum[j](x[i, j]); z[i] = sum[j](x[i, j] > 0) }", kRows},
    {"column_sums", "(x: f16[M, N], w: f32[M]) -> (y: f32[N]) { y[j] = sum[i](x[i, j] * w[i]) }", kRows},
    {"all_axes", "(x: i8[M, N]) -> (y: i32, top: i8, some: bool) { y = sum[i, j](x[i, j]); top = max[i, j](x[i, j]); some = any[i, j](x[i, j] == 9) }", kRows},
    {"row_argmax", "(x: u8[M, N]) -> (y: i64[M]) { y[i] = argmax[j](x[i, j]) }", kFullRows},
    {"column_argmin", "(x: f16[M, N]) -> (y: i64[N]) { y[j] = argmin[i](x[i, j]) }", kFullRows},
    {"outer_axes", "(x: f32[M, 5, N]) -> (y: f32[5]) { y[c] = mean[i, j](x[i, c, j]) }", matrices({{48, 512}, {131, 77}})},
    {"softmax", "(x: f16[M, N]) -> (y: f16[M, N]) { e[i, j] = exp(x[i, j] - max[k](x[i, k])); y[i, j] = e[i, j] / sum[k](e[i, k]) }", kRows},
    {"column_softmax", "(x: f32[M, N]) -> (y: f32[M, N]) { e[i, j] = exp(x[i, j] - max[k](x[k, j])); y[i, j] = e[i, j] / sum[k](e[k, j]) }", kRows},
    {"norm_with_statistics", "(x: f32[M, N], s: f32[M, N]) -> (h: f32[M, N], mu: f32[M], y: f32[M, N]) { h[i, j] = x[i, j] + s[i, j]; mu[i] = mean[j](h[i, j]); y[i, j] = h[i, j] - mu[i] }", kRows},
    {"variance", "(x: f32[M, N]) -> (y: f32[M], z: f32[N]) { a[i, j] = x[i, j] - mean[k](x[i, k]); y[i] = mean[j](a[i, j] * a[i, j]); b[i, j] = x[i, j] - mean[k](x[k, j]); z[j] = mean[i](b[i, j] * b[i, j]) }", matrices({{2, 70001}, {3000, 20}, {1, 65536}})},
    {"masked_long_softmax", "(x: f32[M, N]) -> (y: f32[M, N]) { m[i, j] = where(j > 9000 * i, x[i, j], -inf); e[i, j] = exp(m[i, j] - max[k](m[i, k])); y[i, j] = e[i, j] / sum[k](e[i, k]) }", matrices({{6, 40001}, {3, 64}})},
    {"both_ways", "(x: f32[M, N]) -> (y: f32[M, N]) { y[i, j] = x[i, j] - max[k](x[i, k]) - min[k](x[k, j]) }", kMaps},
    {"masked_rounds", "(x: f32[M, N, 8], n: u8[M]) -> (y: f32[M], z: f32[M]) { y[i] = sum[j, c](where(j < 300 * n[i], x[i, j, c], 0)); z[i] = max[j, c](where(j < 700 * n[i], -inf, x[i, j, c])) }", matrices({{6, 2500}, {40, 3}})},
    {"triangle", "(x: f32[M, N]) -> (y: f32[M]) { y[i] = sum[j < min(i + 1, N)](x[i, j]) }", kRows},
    {"ragged", "(x: f32[M, N], n: u8[M]) -> (y: f32[M, N]) { y[i, j] = sum[k < n[i] - 2](x[i, j + k] ?? 0) }", kMaps},
    {"negative_extents", "(x: f32[M, N], n: u8[M]) -> (y: f32[M], z: f32[M]) { y[i] = min[j](x[i, j]) + sum[k < n[i] % 4 - 3](1.0 + k); z[i] = sum[j](x[i, j]) + max(max[k < i % 8 - 6](x[i, k % N]), -9) }", matrices({{48, 512}, {131, 77}, {9000, 20}, {1, 54}})},
    {"guarded_reduction", "(x: f32[M, N]) -> (y: f32[M]) { y[i < M] = where(i > 0, sum[j](x[i - 1, j]), 0) }", kMaps},
    {"nearest", "(p: f32[M, 20], c: f32[N, 20]) -> (y: i64[M]) { y[i] = argmin[j](sum[d](abs(p[i, d] - c[j, d]))) }", matrices({{700, 128}, {131, 97}})},
    {"all_pairs", "(p: f32[M, 3], q: f32[N, 3]) -> (y: f32[M, 3]) { r[i, j, c] = q[j, c] - p[i, c]; y[i, c] = sum[j](r[i, j, c] * rsqrt(1 + sum[k](r[i, j, k] * r[i, j, k]))) }", matrices({{256, 1024}, {131, 777}})},
    {"row_scan", "(x: f32[M, N]) -> (y: f32[M, N]) { y[i, j] = cumsum[j](x[i, j]) * 2 }", kRows},
    {"column_scan", "(x: i32[M, N]) -> (y: i32[M, N]) { y[i, j] = cummax[i](x[i, j] * i32(i % 100)) }", kRows},
    {"guarded_scan", "(x: i32[M, N]) -> (y: i32[M, N]) { y[i, j] = where(j < N - 1, cumsum[j](x[i, j + 1]), 0) }", kMaps},
    {"scan_of_some_steps", "(x: i32[M, N]) -> (y: i32[M, N]) { y[i, j] = where(j < 2 || i < 1, x[i, j], cumsum[j](x[i, j])) }", matrices({{5, 3}, {40, 9}, {1, 7}})},
    {"scan_of_ragged_sums", "(x: i32[M, N]) -> (y: i32[M, N]) { y[i, j] = cumsum[j](sum[k < x[i, j] % 5](i32(k + i))) }", kMaps},
    {"scan_as_condition", "(x: f32[M, N]) -> (y: f32[M, N]) { y[i < M, j < N] = where(cummax[i](bool(j // 2 + i % 3)), x[i, j], -1) }", kMaps},
    {"sums_that_vanish", "(x: f32[M, N]) -> (y: f32[M]) { z[i < M, j < N] = j - j; s[i < M, j < N] = sum[k < z[i, j] - 1](x[i, j]); y[i] = sum[j](exp(s[i, j])) }", kRows},
    {"histogram", "(x: u8[M, N]) -> (y: i32[10]) { y[x[i, j]] += 1 for i, j }", kRows},
    {"segment_sum", "(x: f32[M, N], at: i32[M], start: f32[10, N]) -> (y: f32[10, N] = start) { y[at[i], j] += x[i, j] for i, j }", kMaps},
    {"scattered_store", "(x: f16[M, N]) -> (y: f16[M, 2 * N]) { y[M - 1 - i, 2 * j + 1] = x[i, j] for i, j }", kMaps},
};
// clang-format on

class Values : public testing::TestWithParam<Case> {
 protected:
  static std::string text() { return "kernel k" + GetParam().text; }

  static int thoroughness() {
    const char* given = std::getenv("LANECAST_TEST_THOROUGH");
    return given ? std::atoi(given) : 0;
  }

  /// PoCL takes several times as long as lavapipe to build a kernel.
  static bool takes_everything(const runtime::Device& device) {
    return thoroughness() > 0 || device.target().format == CodeFormat::SpirV;
  }

  static Target as_small_gpu(const runtime::Device& device) {
    Target target = device.target();
    target.cpu = false;
    target.compute_units = 2;
    return target;
  }

  static void expect_right(const std::shared_ptr<runtime::Device>& device, const Target& target, const Sizes& fixed,
                           const std::vector<Sizes>& calls, const schedule::Options& options = {}) {
    const frontend::Program program = program_of(text(), fixed);
    const Executable executable = harness::compile(schedule_on_deep_stack(program, target, options).module, target);
    for (const Sizes& sizes : calls) {
      EXPECT_TRUE(matches_reference(program, executable, device, sizes))
          << target.name << (target.cpu ? "" : " as a GPU") << (options.plain ? ", plain" : "") << ", sizes "
          << testing::PrintToString(sizes) << ", knobs " << testing::PrintToString(options.choices);
    }
  }
};

TEST_P(Values, StaticSizes) {
  for (const auto& device : harness::devices()) {
    const std::vector<Sizes>& all = GetParam().sizes;
    for (const Sizes& sizes : takes_everything(*device) ? all : std::vector{all[0], all[1]}) {
      if (thoroughness() > 0 || device->target().format == CodeFormat::OpenClC || sizes == all[1]) {
        expect_right(device, device->target(), sizes, {sizes});
      }
      if (takes_everything(*device)) expect_right(device, as_small_gpu(*device), sizes, {sizes});
    }
  }
}

TEST_P(Values, DynamicSizes) {
  for (const auto& device : harness::devices()) {
    if (takes_everything(*device)) expect_right(device, as_small_gpu(*device), {}, GetParam().sizes);
    if (thoroughness() > 0) expect_right(device, device->target(), {}, GetParam().sizes);
  }
}

TEST_P(Values, PlainSchedule) {
  for (const auto& device : harness::devices()) {
    if (takes_everything(*device)) expect_right(device, device->target(), {}, GetParam().sizes, {true, {}});
  }
}

TEST_P(Values, RandomKnobs) {
  std::mt19937 random(static_cast<unsigned>(GetParam().text.size()));
  for (const auto& device : harness::devices()) {
    for (int trial = 0; takes_everything(*device) && trial <= thoroughness(); ++trial) {
      const Sizes& sizes = GetParam().sizes[trial % GetParam().sizes.size()];
      const Target target = trial % 3 == 2 ? device->target() : as_small_gpu(*device);
      schedule::Options options;
      for (const schedule::Knob& knob : schedule_on_deep_stack(program_of(text(), sizes), target).knobs) {
        options.choices[knob.name] = knob.values[random() % knob.values.size()];
      }
      expect_right(device, target, sizes, {sizes}, options);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Schedule, Values, testing::ValuesIn(kCases),
                         [](const auto& named) { return named.param.name; });

}  // namespace
}  // namespace lanecast::schedule_tests
