// Times the generated `masked_select` beside a hand-written kernel, on the same buffers, on every device.
//
//   build/handwritten [ELEMENTS]
//
// The exit status is 1 if the kernels' results differ.

#include <fmt/core.h>
#include <lanecast/glsl.h>
#include <lanecast/lanecast.h>

#include <algorithm>
#include <cstdint>
#include <exception>
#include <random>
#include <string>
#include <vector>

namespace {

constexpr const char* kSignature = "(flag: u32[N], a: i32[N], b: i32[N], x: f32[N]) -> (y: f32[N])";
constexpr const char* kFormula = "y[i] = where(flag[i] && a[i] < b[i], x[i], -x[i])";

// Both take four elements a thread, so N must be a multiple of 4.
constexpr const char* kOpenClC = R"(
__attribute__((reqd_work_group_size(THREADS, 1, 1)))
kernel void masked_select(global const uint4* restrict flag, global const int4* restrict a,
                          global const int4* restrict b, global const float4* restrict x,
                          global float4* restrict y, uint n) {
  const uint i = get_global_id(0);
  if (i >= n / 4) return;
  const float4 value = x[i];
  y[i] = select(-value, value, (flag[i] != 0) & (a[i] < b[i]));
})";

constexpr const char* kGlsl = R"(
layout(local_size_x = THREADS) in;
layout(binding = 0) restrict readonly buffer Flag { uvec4 flag[]; };
layout(binding = 1) restrict readonly buffer A { ivec4 a[]; };
layout(binding = 2) restrict readonly buffer B { ivec4 b[]; };
layout(binding = 3) restrict readonly buffer X { vec4 x[]; };
layout(binding = 4) restrict writeonly buffer Y { vec4 y[]; };
layout(push_constant) uniform Sizes { uint n; };
void main() {
  uint i = gl_GlobalInvocationID.x;
  if (i >= n / 4) return;
  vec4 value = x[i];
  bvec4 keep = mix(bvec4(false), lessThan(a[i], b[i]), bvec4(flag[i]));
  y[i] = mix(-value, value, keep);
})";

lanecast::Kernel hand_written(const lanecast::Device& device, int threads) {
  const std::string groups = fmt::format("(N // 4 + {0} - 1) // {0}", threads);
  const std::string definition = fmt::format("#define THREADS {}\n", threads);
  if (device.info().api == "vulkan") {
    return lanecast::native_kernel(lanecast::compile_glsl("#version 450\n" + definition + kGlsl, kSignature, groups),
                                   {device});
  }
  return lanecast::native_kernel({.code = definition + kOpenClC,
                                  .entry = "masked_select",
                                  .signature = kSignature,
                                  .workgroup = {threads, 1, 1},
                                  .groups = groups},
                                 {device});
}

template <typename Element>
std::vector<Element> random_values(std::size_t count, unsigned seed) {
  std::minstd_rand engine(seed);
  std::vector<Element> values(count);
  for (Element& value : values) value = static_cast<Element>(static_cast<int>(engine() % 7) - 3);
  return values;
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

/// Returns whether the results agree.
bool compare_on(const lanecast::Device& device, const std::vector<lanecast::HostArray>& data) {
  std::vector<lanecast::Argument> inputs;
  for (const lanecast::HostArray& values : data) inputs.emplace_back(lanecast::Tensor(device, values));
  std::vector<lanecast::Kernel> kernels = {
      lanecast::compile(fmt::format("kernel masked_select{} {{ {} }}", kSignature, kFormula), {device})};
  for (const int threads : {128, 256, 512}) kernels.push_back(hand_written(device, threads));

  const std::vector<lanecast::Tensor> outputs = kernels.front().call(inputs);
  const std::vector<float> expected = outputs.front().to_vector<float>();
  const bool agree = std::all_of(kernels.begin() + 1, kernels.end(), [&](const lanecast::Kernel& kernel) {
    return kernel.call(inputs).front().to_vector<float>() == expected;
  });

  // The kernels take turns, so that a change of clock or temperature falls on all alike.
  constexpr int kRounds = 3;
  std::vector<std::vector<double>> times(kernels.size());
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t place = 0; place < kernels.size(); ++place)
      times[place].push_back(kernels[place].time(inputs, outputs));
  }
  const double generated = median(times.front());
  double best_by_hand = median(times.back());
  for (std::size_t place = 1; place < times.size(); ++place)
    best_by_hand = std::min(best_by_hand, median(times[place]));

  fmt::print("{} ({}): generated {:.1f} µs, hand-written {:.1f} µs, ratio {:.3f}, results {}\n", device.info().id,
             device.info().name, generated * 1e6, best_by_hand * 1e6, generated / best_by_hand,
             agree ? "agree" : "DIFFER");
  return agree;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::int64_t count = (argc > 1 ? std::stoll(argv[1]) : std::int64_t{1} << 26) / 4 * 4;
  const auto flag = random_values<std::uint32_t>(count, 1);
  const auto a = random_values<std::int32_t>(count, 2);
  const auto b = random_values<std::int32_t>(count, 3);
  const auto x = random_values<float>(count, 4);
  const std::vector<lanecast::HostArray> data = {lanecast::view(flag, {count}), lanecast::view(a, {count}),
                                                 lanecast::view(b, {count}), lanecast::view(x, {count})};
  bool agree = true;
  for (const lanecast::DeviceInfo& info : lanecast::devices().devices) {
    if (info.usable && info.api != "host") agree = compare_on(lanecast::Device(info.id), data) && agree;
  }
  return agree ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 2;
}
