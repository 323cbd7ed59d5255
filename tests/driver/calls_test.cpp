#include <algorithm>
#include <array>
#include <cmath>
#include <future>
#include <numeric>

#include "driver/calls/handles.h"
#include "driver/calls/kernel_state.h"
#include "driver/compiler/tuning_store.h"
#include "driver/helpers.h"

namespace lanecast {
namespace {

class Calls : public testing::TestWithParam<const char*> {
 protected:
  const Device device{GetParam()};
  Kernel kernel(std::string_view source, Options options = {}) const {
    options.device = device;
    return compile(source, options);
  }
};

INSTANTIATE_TEST_SUITE_P(On, Calls, testing::Values("host", "opencl", "vulkan"));

TEST_P(Calls, TakeHostMemoryTensorsScalarsAndDefaults) {
  const Kernel axpy = kernel(kAxpy);
  const Floats x = {1, 2, 3};
  const Tensor once = axpy(std::span(x), x);
  EXPECT_THAT(once.to_vector<float>(), ElementsAre(3, 6, 9));
  EXPECT_THAT(axpy(once, x, 0.5).to_vector<double>(), ElementsAre(2.5, 5, 7.5));
  EXPECT_THAT(axpy.call({once, x, -1})[0].to_vector<float>(), ElementsAre(-2, -4, -6));
  EXPECT_EQ(axpy(Floats(), Floats()).shape(), Shape{0});
}

TEST_P(Calls, SpecialiseOnTypesAndSizes) {
  const Kernel every = kernel("kernel k<T>(x: T[N], step: size = 2) -> (y: T[N // step]) { y[i] = x[i * step] }");
  EXPECT_THAT(every(Floats{1, 2, 3, 4}).to_vector<float>(), ElementsAre(1, 3));
  EXPECT_THAT(every(Floats{1, 2, 3, 4}, 4).to_vector<float>(), ElementsAre(1));
  const Tensor bytes = every(std::vector<std::uint8_t>{1, 2, 3, 4});
  EXPECT_EQ(bytes.type(), ScalarType::U8);
  EXPECT_THAT(bytes.to_vector<int>(), ElementsAre(1, 3));
}

TEST_P(Calls, GiveTheResultOfSeparateTensorsWhenAnOutputIsAnInput) {
  const Kernel reverse = kernel("kernel k(x: f32[N]) -> (y: f32[N]) { y[i] = x[N - 1 - i] }");
  Floats values(5000);
  std::iota(values.begin(), values.end(), 0.0F);
  const Tensor x = upload(device, values);
  reverse.run({x}, {x});
  EXPECT_EQ(x.to_vector<float>(), Floats(values.rbegin(), values.rend()));
}

TEST_P(Calls, GiveItTooWhenAnInputIsAViewOfTheOutput) {
  const Kernel reverse = kernel("kernel k(x: f32[N]) -> (y: f32[N]) { y[i] = x[N - 1 - i] }");
  const Floats values = {1, 2, 3, 4, 5, 6, 7, 8};
  const Tensor x = upload(device, values);
  const void* in_place = x.host_data();
  reverse.run({HostArray{x.type(), x.shape(), in_place != nullptr ? in_place : values.data()}}, {x});
  EXPECT_THAT(x.to_vector<float>(), ElementsAre(8, 7, 6, 5, 4, 3, 2, 1));
}

TEST_P(Calls, UpdateInPlaceWithoutTheCopy) {
  const Kernel put = kernel("kernel k(c: f32[N], v: f32[M], at: i32) -> (y: f32[N] = c) { y[at + i] = v[i] for i }");
  const Tensor cache = upload(device, {1, 2, 3, 4});
  const Tensor row = upload(device, {9});
  EXPECT_THAT(put(cache, row, 0).to_vector<float>(), ElementsAre(9, 2, 3, 4));
  const std::size_t launches = put.profile({cache, row, 2}, {cache}).size();
  EXPECT_EQ(launches, 1U);
  EXPECT_THAT(cache.to_vector<float>(), ElementsAre(1, 2, 9, 4));
}

TEST_P(Calls, ReportAReadOutOfRange) {
  const Kernel gather = kernel("kernel k(x: f32[N], at: i32[M]) -> (y: f32[M]) { y[i] = x[at[i]] }");
  const auto read = [&](int at) { return gather(Floats{1, 2}, std::vector{at}).to_vector<float>(); };
  EXPECT_THAT([&] { read(2); }, Fails(ErrorKind::Data, "range"));
  EXPECT_THAT(read(1), ElementsAre(2));
}

TEST_P(Calls, CheckRequirementsOfDynamicSizes) {
  const Kernel even =
      kernel("kernel k(x: f32[N]) -> (y: f32[N]) { require N % 2 == 0; y[i] = x[i] }", {.dynamic = {"N"}});
  EXPECT_THAT([&] { even(Floats(3)); }, Fails(ErrorKind::Data, "N = 3"));
}

TEST_P(Calls, WorkOutDefaultsFromDynamicSizes) {
  const char* source = "kernel k(x: f32[N], by: f32 = sqrt(N)) -> (y: f32) { y = by * x[0] }";
  const Kernel scaled = kernel(source, {.dynamic = {"N"}});
  EXPECT_THAT(scaled(Floats(4, 1)).to_vector<float>(), ElementsAre(2));
  EXPECT_THAT(scaled(Floats(9, 1)).to_vector<float>(), ElementsAre(3));
  EXPECT_THAT(scaled(Floats(9, 1), 5).to_vector<float>(), ElementsAre(5));
}

TEST_P(Calls, RefuseATensorThatIsTooLarge) {
  const Kernel huge = kernel("kernel k(N: size) -> (y: f32[N]) { y[i] = 1 }");
  EXPECT_THAT([&] { huge(std::int64_t{1} << 50); }, Fails(ErrorKind::Data, "takes 4503599627370496 bytes"));
  EXPECT_THAT([&] { huge(std::int64_t{1} << 62); }, Fails(ErrorKind::Data, "too large"));
}

TEST_P(Calls, RunKernelIrAndCompareIt) {
  const char* text = R"(lcir 1
    kernel twice(x: f32[N]) -> (y: f32[N]) workgroup(4) groups((N + 3) // 4) {
      let i = group_id.x * 4 + local_id.x
      if i < N { y[i] = x[i] * 2 }
    })";
  const Kernel twice = parse_ir(text).kernel({}, {.device = device});
  const Floats x = {1, 2, 3, 4, 5};
  const Tensor y = twice(x);
  EXPECT_THAT(y.to_vector<float>(), ElementsAre(2, 4, 6, 8, 10));
  EXPECT_EQ(compare_with_reference(twice, {x}, {y})[0].wrong, 0);
  EXPECT_EQ(compare_with_reference(twice, {x}, {upload(device, {2, 4, 6, 8, 11})})[0].wrong, 1);
}

TEST_P(Calls, LoopOverLaunches) {
  const Kernel slabs = load_file(LANECAST_SOURCE_DIR "/tests/ir/version_2.lcir").kernel({}, {.device = device});
  std::vector<Kernel> forms = {slabs};
  forms.push_back(parse_ir(generate(slabs, Emit::Ir, {}, {"cpu"})[0].contents).kernel({}, {.device = device}));
  if (device.info().api != "host") {
    const std::string bundle = make_bundle({slabs});
    forms.push_back(load_bundle(std::as_bytes(std::span(bundle))).kernel({}, {.device = device}));
  }
  const std::vector<int> x = {1, 2, 3, 4, 5, 6, 7, 8, 9};
  for (const Kernel& form : forms) {
    EXPECT_THAT(form(x, 100).to_vector<int>(), ElementsAre(102, 104, 106, 108, 114, 116, 118, 120, 126));
    EXPECT_EQ(form(std::vector<int>(), 1).shape(), Shape{0});
    EXPECT_EQ(form.profile({x, 1}, {form(x, 1)}).size(), device.info().api == "host" ? 1U : 3U);
  }
}

TEST_P(Calls, LeaveALoopThatMakesNoProgress) {
  const Kernel parsed = load_file(LANECAST_SOURCE_DIR "/tests/driver/samples/version-2.lcir").kernel();
  const Kernel collatz = parse_ir(generate(parsed, Emit::Ir)[0].contents).kernel({}, {.device = device});
  const std::vector<Tensor> outputs = collatz.call({27});
  EXPECT_THAT(outputs[0].to_vector<int>(), ElementsAre(111));
  EXPECT_THAT(outputs[1].to_vector<int>(), ElementsAre(testing::Lt(170)));
}

TEST(Arguments, ThatAreWrongAreRefused) {
  const Device host("host");
  const Kernel axpy = compile(kAxpy, {.device = host});
  const Floats x = {1, 2, 3};
  constexpr ErrorKind kUsage = ErrorKind::Usage;
  constexpr ErrorKind kData = ErrorKind::Data;
  EXPECT_THAT([&] { axpy(x); }, Fails(kUsage, "needs a value for 'y: f32[N]'"));
  EXPECT_THAT([&] { axpy(x, x, 1, 1); }, Fails(kUsage, "takes 3 inputs, but got 4"));
  EXPECT_THAT([&] { axpy(x, 1); }, Fails(kUsage, "takes a tensor"));
  EXPECT_THAT([&] { axpy(x, x, x); }, Fails(kData, "input 'alpha': it is a scalar, but got f32[3]"));
  EXPECT_THAT([&] { axpy(x, Floats(2)); }, Fails(kData, "the size N is 3"));
  EXPECT_THAT([&] { axpy(x, std::vector<double>(3)); }, Fails(kData, "got a tensor of f64"));
  EXPECT_THAT([&] { axpy(x, HostArray{ScalarType::F32, {3}}); }, Fails(kUsage, "has no data"));
  EXPECT_THAT([&] { axpy(x, upload(Device("opencl"), x)); }, Fails(kUsage, "is on opencl:0"));
  EXPECT_THAT(
      [&] {
        axpy.run({x, x}, {upload(host, {1})});
      },
      Fails(kData, "output 'z' is f32[3], but got a tensor f32[1]"));
  EXPECT_THAT([&] { compile(kAxpy, {.dynamic = {"M"}}); }, Fails(kUsage, "no size 'M'; it has N"));
  EXPECT_THAT([&] { parse(kAxpy).kernel("other"); }, Fails(kUsage, "the kernels are axpy"));
  EXPECT_THAT([&] { view(x, {2, 2}); }, Fails(kData, "has 4 elements, not 3"));
  double converted = 0;
  EXPECT_THAT([&] { convert({ScalarType::F32, {1}}, ScalarType::F64, &converted); }, Fails(kUsage, "has no data"));

  const Kernel two = compile("kernel k(n: u8) -> (a: f32, b: f32) { a = n; b = n }", {.device = host});
  const Tensor one = Tensor::empty(host, ScalarType::F32, {});
  EXPECT_THAT([&] { two(1); }, Fails(kUsage, "has 2 outputs"));
  EXPECT_THAT([&] { two.run({1}, {one, one.reshape({})}); }, Fails(kUsage, "'a' and 'b' overlap"));
  EXPECT_THAT([&] { two.call({256}); }, Fails(kData, "u8 does not hold the i64 value 256"));
  EXPECT_THAT([&] { two.call({1.5}); }, Fails(kData, "f64 does not convert to u8"));
}

TEST(Arguments, ThatAreIntegersRoundOnceToAFloat) {
  const Kernel same = compile("kernel k(a: f32) -> (y: f32) { y = a }", {.device = Device("host")});
  EXPECT_THAT(same((1LL << 60) + (1LL << 36) + 1).to_vector<float>(), ElementsAre(0x1p60F + 0x1p37F));
}

TEST(Specialising, HappensOnceForEightThreadsAndNotAtASecondStart) {
  const FreshCache cache;
  const Options options{.device = Device("vulkan"), .dynamic = {"N"}};
  const Kernel axpy = compile(kAxpy, options);
  std::vector<std::future<bool>> threads;
  for (std::size_t n = 1; n <= 8; ++n) {
    threads.push_back(std::async(std::launch::async, [&axpy, n] {
      return axpy(Floats(n, 1), Floats(n, 2), n).to_vector<float>() == Floats(n, static_cast<float>(n + 2));
    }));
  }
  for (auto& thread : threads) EXPECT_TRUE(thread.get());
  EXPECT_EQ(cache.compiled(), 1);

  EXPECT_THAT(compile(kAxpy, options)(Floats{1}, Floats{1}).to_vector<float>(), ElementsAre(3));
  EXPECT_EQ(cache.compiled(), 1);

  // Another text, static size, schedule or device is a miss.
  const Floats x = {1};
  const std::vector<Argument> inputs = {x, x};
  compile(kAxpy + std::string(" "), options).prepare(inputs);
  compile(kAxpy, {.device = options.device}).prepare(inputs);
  compile(kAxpy, {.device = options.device, .dynamic = {"N"}, .plain = true}).prepare(inputs);
  compile(kAxpy, {.device = Device("opencl"), .dynamic = {"N"}}).prepare(inputs);
  EXPECT_EQ(cache.compiled(), 5);
}

TEST(Specialising, KeepsTheRecentlyUsedAndWarnsOnce) {
  const FreshCache cache;
  std::vector<std::string> warnings;
  set_log_callback([&](LogLevel level, std::string_view message) {
    if (level == LogLevel::Warning) warnings.emplace_back(message);
  });
  const Kernel first = compile("kernel k(x: f32[M], y: f32[N]) -> (z: f32) { z = x[0] }", {.device = Device("host")});
  const auto code_for = [&](std::size_t n) -> std::weak_ptr<const detail::Specialisation> {
    return detail::Access::state(first).bind({Floats(1), Floats(n)})->code;
  };
  const auto often = code_for(0);
  const auto once = code_for(1);
  for (std::size_t n = 2; n < 200; ++n) {
    code_for(n);
    code_for(0);
  }
  EXPECT_FALSE(often.expired());
  EXPECT_TRUE(once.expired());
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("name N in the option `dynamic`")));
}

TEST(Specialising, PassesOverStoredKnobsThatAreGone) {
  const FreshCache cache;
  const Device device("vulkan");
  const Kernel axpy = compile(kAxpy, {.device = device});
  const Floats x(4096, 1);
  const std::vector<KnobInfo> defaults = knobs(axpy, {x, x});
  const auto offers_more = [](const KnobInfo& knob) { return knob.values.size() > 1; };
  const auto kept = std::find_if(defaults.begin(), defaults.end(), offers_more);
  ASSERT_NE(kept, defaults.end());
  const std::int64_t other = kept->values[kept->values[0] == kept->chosen ? 1 : 0];
  const auto instance = driver::Compilable::of(axpy, "").instantiate({.types = {}, .sizes = {4096}});
  ASSERT_TRUE(driver::store_tuning(*instance, device, {{"a_knob_of_old", 3}, {kept->name, other}}));

  const Kernel tuned = compile(kAxpy, {.device = device});
  EXPECT_EQ(knobs(tuned, {x, x}).at(kept - defaults.begin()).chosen, other);
  EXPECT_EQ(tuned(x, x).to_vector<float>(), Floats(4096, 3));
}

TEST(Arguments, ThatWouldBecomeInfiniteAreRefused) {
  const Kernel same = compile("kernel k(a: f16) -> (y: f16) { y = a }", {.device = Device("host")});
  EXPECT_THAT(same(65519.0).to_vector<float>(), ElementsAre(65504));
  EXPECT_THAT(same(-HUGE_VAL).to_vector<float>(), ElementsAre(-HUGE_VALF));
  EXPECT_THAT([&] { same(65520.0); }, Fails(ErrorKind::Data, "input 'a': the f64 value 65520 would become infinite"));
  EXPECT_THAT([&] { same(-70000); }, Fails(ErrorKind::Data, "infinite in f16"));
}

TEST(Interrupts, StopTheHostDevice) {
  const Kernel slow = compile("kernel k(n: i32) -> (y: f32) { y = sum[i < n](sum[j < n](sin(f32(i + j)))) }",
                              {.device = Device("host")});
  const InterruptCheck check([] { throw std::range_error("stop"); });
  EXPECT_THROW(slow(1'000'000'000), std::range_error);
}

TEST(Devices, FollowACallersScores) {
  const auto prefer = [](const char* api) {
    return [api](const DeviceInfo& device) { return std::optional(device.api == api ? 1.0 : 0.0); };
  };
  for (const char* api : {"opencl", "vulkan", "host"}) {
    EXPECT_EQ(Device("", prefer(api)).info().api, api);
    const std::vector<DeviceInfo> all = devices("", prefer(api)).devices;
    EXPECT_EQ(std::find_if(all.begin(), all.end(), [](const DeviceInfo& info) { return info.selected; })->api, api);
  }
  const auto refuse_all = [](const DeviceInfo&) { return std::optional<double>(); };
  EXPECT_THAT([&] { Device("", refuse_all).wait(); }, Fails(ErrorKind::Device, "host"));
}

TEST(Tensors, PrintTheirEdges) {
  const Device host("host");
  std::vector<int> values(100);
  std::iota(values.begin(), values.end(), 0);
  EXPECT_EQ(to_string(Tensor(host, view(values, {100}))), "[0, 1, 2, ..., 97, 98, 99]");
  EXPECT_EQ(to_string(Tensor(host, view(std::span(values).first(4), {2, 2}))), "[[0, 1],\n [2, 3]]");
  EXPECT_EQ(to_string(upload(host, {0.1F}).reshape({})), "0.1");
}

TEST(NativeKernels, ShareTensorsWithGeneratedOnes) {
  const NativeCode code{.code = R"(kernel void scale(global const float* x, global float* y, float by, uint n) {
                                     if (get_global_id(0) < n) y[get_global_id(0)] = by * x[get_global_id(0)];
                                   })",
                        .entry = "scale",
                        .signature = "(x: f32[N], by: f32 = 12.0 / N) -> (y: f32[N])",
                        .workgroup = {2, 1, 1},
                        .groups = "(N + 1) // 2"};
  const Kernel scale = native_kernel(code);
  const Floats x = {1, 2, 3};
  EXPECT_THAT(compile(kAxpy)(scale(x, 10), x).to_vector<float>(), ElementsAre(21, 42, 63));
  EXPECT_THAT(scale(x).to_vector<float>(), ElementsAre(4, 8, 12));
  EXPECT_THAT([&] { scale(upload(Device("vulkan"), x), 1); }, Fails(ErrorKind::Usage, "is for opencl"));
  EXPECT_THAT([&] { generate(scale, Emit::Ir); }, Fails(ErrorKind::Usage, "already compiled"));
  EXPECT_THAT([&] { native_kernel({NativeCode::Format::SpirV, "text"}); }, Fails(ErrorKind::Data, "not a SPIR-V"));
}

}  // namespace
}  // namespace lanecast
