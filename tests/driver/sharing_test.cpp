// Launches that are alike run one kernel, which the driver builds once.

#include <numeric>

#include "driver/calls/handles.h"
#include "driver/calls/kernel_state.h"
#include "driver/helpers.h"

namespace lanecast {
namespace {

constexpr const char* kLayers = R"(
  kernel layer(x: f32[N, D], w: f32[D, D], bias: f32[D]) -> (y: f32[N, D]) {
    y[n, d] = sum[k](x[n, k] * w[d, k]) + bias[d]
  }
  kernel layers(x: f32[N, D], w: f32[3, D, D], bias: f32[3, D]) -> (c: f32[N, D]) {
    a = layer(x, w[2], bias[0])
    b = layer(a, w[0], bias[1])
    c = layer(b, w[1], bias[2])
  })";

std::vector<std::string> launch_names(const Kernel& kernel, Arguments inputs) {
  std::vector<std::string> names;
  for (const LaunchTime& launch : kernel.profile(inputs, kernel.call(inputs))) names.push_back(launch.name);
  return names;
}

std::size_t kernels_of(const Kernel& kernel, Arguments inputs) {
  return detail::Access::state(kernel).bind(inputs)->code->loaded->executable().kernels.size();
}

class Sharing : public testing::TestWithParam<const char*> {
 protected:
  const FreshCache cache;
  const Options options{.device = Device(GetParam())};
};

INSTANTIATE_TEST_SUITE_P(On, Sharing, testing::Values("opencl", "vulkan"));

TEST_P(Sharing, LayersReadTheirOwnWeightsAndKeepTheirNames) {
  constexpr std::int64_t kSide = 32;
  Floats values(3 * kSide * kSide);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i * i % 7) - 2;
  const auto first = [&](const Shape& shape) { return HostArray{ScalarType::F32, shape, values.data()}; };
  const std::vector<Argument> inputs = {first({kSide, kSide}), first({3, kSide, kSide}), first({3, kSide})};
  const Floats expected = compile(kLayers, {.device = Device("host")}).call(inputs)[0].to_vector<float>();

  const Emit form = options.device->info().api == "opencl" ? Emit::OpenCl : Emit::SpirV;
  std::vector<std::string> emitted;
  for (const GeneratedFile& file : generate(compile(kLayers, options), form, inputs)) {
    emitted.push_back(file.name.substr(0, file.name.find('.')));
  }
  EXPECT_THAT(emitted, testing::IsSupersetOf({"layers_a_kernel", "layers_b_kernel", "layers_c_kernel"}));

  for (const char* start : {"cold", "from the cache"}) {
    const Kernel layers = compile(kLayers, options);
    EXPECT_EQ(layers.call(inputs)[0].to_vector<float>(), expected) << start;
    EXPECT_EQ(3 * kernels_of(layers, inputs), emitted.size()) << start;
    EXPECT_EQ(launch_names(layers, inputs), emitted) << start;
    EXPECT_EQ(cache.compiled(), 1) << start;
  }
}

TEST_P(Sharing, LeavesApartWhatDiffersInMoreThanAStart) {
  const char* text = R"(lcir 1
    program p(x: i32[128]) -> (y: i32[7]) {
      launch near(x, y, 0)  launch far(x, y, 1)  launch near(x, y, 2)
      launch odd(x, y, 3)  launch wide(x, y, 4)  launch plus(x, y, 5)  launch back(x, y, 6)
    }
    kernel near(x: i32*, y: mut i32*, i: i32) { y[i] = x[i] * x[i + 1] + 16 }
    kernel far(a: i32*, b: mut i32*, j: i32) { b[j] = a[j + 64] * a[j + 65] + 16 }
    kernel odd(x: i32*, y: mut i32*, i: i32) { y[i] = x[i + 3] * x[i + 4] + 16 }
    kernel wide(x: i32*, y: mut i32*, i: i32) { y[i] = x[i + 16] * x[i + 33] + 16 }
    kernel plus(x: i32*, y: mut i32*, i: i32) { y[i] = x[i] * x[i + 1] + 32 }
    kernel back(x: i32*, y: mut i32*, i: i32) { y[i] = x[i + -2] * x[i + -1] + 16 })";
  std::vector<int> x(128);
  std::iota(x.begin(), x.end(), 0);
  const Kernel p = parse_ir(text).kernel({}, options);
  EXPECT_THAT(p(x).to_vector<int>(),
              ElementsAre(16, 65 * 66 + 16, 2 * 3 + 16, 6 * 7 + 16, 20 * 37 + 16, 5 * 6 + 32, 4 * 5 + 16));
  EXPECT_EQ(kernels_of(p, {x}), 5U);
}

TEST_P(Sharing, AFaultNamesItsOwnTensor) {
  const char* source = R"(kernel k(left: f32[N], right: f32[N], i: i32[N], j: i32[N]) -> (a: f32[N], b: f32[N]) {
    a[n] = cumsum[n](left[i[n]])
    b[n] = cumsum[n](right[j[n]])
  })";
  const Kernel twice = compile(source, options);
  const auto run = [&](int i, int j) {
    twice.call({Floats{1, 2}, Floats{3, 4}, std::vector{0, i}, std::vector{0, j}});
    options.device->wait();
  };
  EXPECT_THAT([&] { run(2, 0); }, Fails(ErrorKind::Data, "'left'"));
  EXPECT_THAT([&] { run(0, 2); }, Fails(ErrorKind::Data, "'right'"));
}

}  // namespace
}  // namespace lanecast
