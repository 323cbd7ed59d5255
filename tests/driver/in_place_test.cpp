// Calls whose outputs are their inputs: the result of separate tensors always, and no copy where that is safe.

#include <random>

#include "driver/helpers.h"

namespace lanecast {
namespace {

struct Update {
  const char* source;
  std::map<std::string, std::int64_t> sizes;
  std::vector<int> inputs;  ///< That each output is.
};

class InPlace : public testing::TestWithParam<const char*> {
 protected:
  /// The most work that one launch or copy of the call does for each element of its first output.
  double most_work(const Update& update, std::vector<std::string> dynamic = {}) {
    const Kernel kernel = compile(update.source, {.device = device_, .dynamic = std::move(dynamic)});
    std::vector<Argument> arguments;
    for (const HostArray& layout : compile(update.source, {.sizes = update.sizes}).shapes().inputs) {
      arguments.push_back(layout.shape.empty() ? Argument(std::ssize(arguments)) : Argument(small_numbers(layout)));
    }
    const std::vector<Tensor> apart = kernel.call(arguments);
    std::vector<Tensor> outputs;
    for (const int input : update.inputs) outputs.push_back(std::get<Tensor>(arguments[input].value));

    copies_.clear();
    std::int64_t most = 0;
    for (const LaunchTime& launch : kernel.profile(arguments, outputs)) {
      if (launch.name.starts_with("copy ")) copies_.push_back(launch.name);
      most = std::max(most, launch.name.starts_with("copy ") ? launch.bytes : launch.operations);
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_EQ(outputs[i].to_vector<float>(), apart[i].to_vector<float>()) << update.source;
    }
    return static_cast<double>(most) / static_cast<double>(outputs[0].elements());
  }

  Tensor small_numbers(const HostArray& layout) {
    Floats values(layout.elements());
    for (float& value : values) value = static_cast<float>(1 + random_() % 8);
    return {device_, view(values, layout.shape)};
  }

  const Device device_{GetParam()};
  std::mt19937 random_;
  std::vector<std::string> copies_;
};

INSTANTIATE_TEST_SUITE_P(On, InPlace, testing::Values("opencl", "vulkan"));

TEST_P(InPlace, AnOptimisersStepCopiesNothing) {
  const Update adam = {R"(
    kernel adam(w: f32[N], m: f32[N], v: f32[N], g: f32[N]) -> (w2: f32[N], m2: f32[N], v2: f32[N]) {
      clip  = min(1, rsqrt(sum[i](g[i] * g[i])))
      m2[i] = 0.9 * m[i] + 0.1 * clip * g[i]
      v2[i] = 0.99 * v[i] + 0.01 * clip * clip * g[i] * g[i]
      w2[i] = 0.999 * w[i] - 0.01 * m2[i] / (sqrt(v2[i]) + 1e-8)
    })",
                       {{"N", 4099}},
                       {0, 1, 2}};
  for (const std::vector<std::string>& dynamic : {std::vector<std::string>{}, {"N"}}) {
    most_work(adam, dynamic);
    EXPECT_THAT(copies_, ElementsAre());
  }
}

TEST_P(InPlace, ScattersTouchOnlyTheirRows) {
  const char* blend = R"(
    kernel blend(c: f32[T, D], r: f32[D], at: i32) -> (c2: f32[T, D] = c) { c2[at, d] = 0.9 * c[at, d] + r[d] for d })";
  const char* chain = R"(
    kernel chain(c: f32[T, D], r: f32[D], at: i32) -> (c3: f32[T, D]) {
      c1: f32[T, D] = c
      c1[at, d] = r[d] for d
      c2: f32[T, D] = c1
      c2[at + 1, d] = 2 * c1[at, d] for d
      last: f32[T, D] = c2
      last[at + 2, d] += c2[at + 1, d] for d
      c3[t, d] = last[t, d]
    })";
  const char* ends_in_output = R"(
    kernel chain(c: f32[T, D], r: f32[D], at: i32) -> (c2: f32[T, D] = c1) {
      c1: f32[T, D] = c
      c1[at, d] = r[d] for d
      c2[at + 1, d] = 2 * c1[at, d] for d
    })";
  const char* calls = R"(
    kernel put(c: f32[T, D], r: f32[D], at: i32) -> (c2: f32[T, D] = c) { c2[at, d] = r[d] + at for d }
    kernel thrice(c: f32[T, D], r: f32[D], at: i32) -> (c3: f32[T, D]) {
      c1 = put(c, r, at)
      c2 = put(c1, r, at + 1)
      c3 = put(c2, r, at + 3)
    })";
  for (const char* source : {blend, chain, ends_in_output, calls}) {
    for (const std::vector<std::string>& dynamic : {std::vector<std::string>{}, {"T"}}) {
      EXPECT_LT(most_work({source, {{"T", 64}, {"D", 24}}, {0}}, dynamic), 0.2) << source;
    }
  }
}

TEST_P(InPlace, WhatMustBeCopiedIsAndProfileShowsIt) {
  for (const char* body : {"y[i, j] = x[j, i]", "y[i, j] = x[i, j] + (x[i - 1, j] ?? 0)",
                           "y[i, j] = sum[k](x[i, k] * x[k, j])", "y[N - 1 - i, j] = x[i, j] for i, j"}) {
    const std::string source = std::string("kernel k(x: f32[N, N]) -> (y: f32[N, N]) { ") + body + " }";
    EXPECT_GE(most_work({source.c_str(), {{"N", 70}}, {0}}), 2) << body;
    EXPECT_THAT(copies_, ElementsAre("copy of x")) << body;
  }
}

TEST_P(InPlace, EarlierValuesAreReadBeforeTheyGo) {
  for (const char* source : {
           "kernel k(a: f32[N, D], b: f32[N, D]) -> (c: f32[N, D], e: f32[N, D]) {"
           "  c[i, d] = b[i, d]; e[i, d] = a[N - 1 - i, d] }",
           "kernel k(a: f32[N, D], b: f32[N, D]) -> (c: f32[N, D] = a, e: f32[N, D]) {"
           "  c[i + 1, d] = a[i, d] for i < N - 1, d; e[i, d] = c[i, d] - a[i, d] + b[i, d] }",
       }) {
    most_work({source, {{"N", 70}, {"D", 33}}, {0, 1}});
  }
}

}  // namespace
}  // namespace lanecast
