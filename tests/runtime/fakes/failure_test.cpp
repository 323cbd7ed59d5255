// What follows when a driver fails, and what the runtime asks of a driver over time.

#include <malloc.h>

#include <fstream>

#include "lanecast/lanecast.h"
#include "runtime/fakes/fixture.h"
#include "runtime/kernels/affine.h"

namespace lanecast::runtime {
namespace {

using testing::HasSubstr;

constexpr std::int64_t kMiB = 1 << 20;

struct ApiCalls {
  const char* api;
  const char* build;
  const char* submit;
  const char* wait;
};

class Faults : public WithFakeDrivers, public testing::WithParamInterface<ApiCalls> {
 protected:
  Faults() { devices() = {{"Flaky", DeviceType::Discrete, 1, 1}, {"Steady", DeviceType::Discrete, 2, 2}}; }
  ~Faults() override {
    for (const FakeDevice& device : devices()) EXPECT_EQ(device.live_objects, 0);
  }

  std::list<FakeDevice>& devices() {
    return std::string_view(GetParam().api) == "vulkan" ? machine_.vulkan : machine_.opencl;
  }
  FakeDevice& flaky() { return devices().front(); }

  static std::shared_ptr<Device> open(const std::string& name) {
    return Device::open(choose_device("name=" + name).device);
  }

  static void work_on(const std::shared_ptr<Device>& device) {
    LoadedExecutable kernel(device, affine_executable(device->target(), {.launches = 2, .can_fault = true}));
    const auto x = uploaded(*device, counting(100));
    kernel.run(AffineCall(*x, 1, *device->allocate(400)));
    device->wait();
    EXPECT_EQ(downloaded(*x), counting(100));
  }
};

INSTANTIATE_TEST_SUITE_P(FakeDrivers, Faults,
                         testing::Values(ApiCalls{"opencl", "clBuildProgram", "clFlush", "clFinish"},
                                         ApiCalls{"vulkan", "vkCreateComputePipelines", "vkQueueSubmit",
                                                  "vkGetFenceStatus"}),
                         [](const auto& each) { return each.param.api; });

TEST_P(Faults, AnyCallMayFailWithNoLeakAndNoWrongResult) {
  const ScopedVariable no_cache("LANECAST_CACHE_DIR", "/dev/null");
  int errors = 0;
  for (flaky().failing_call = 0; flaky().failing_call <= flaky().calls; ++flaky().failing_call) {
    flaky().calls = 0;
    try {
      work_on(open("Flaky"));
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::Device);
      EXPECT_THAT(error.what(), HasSubstr(":0 (Flaky)"));
      ++errors;
    }
    ASSERT_EQ(flaky().live_objects, 0) << "after call " << flaky().failing_call;
  }
  EXPECT_GT(errors, 20);
}

TEST_P(Faults, AFailedBuildCanBeTriedAgain) {
  const auto device = open("Flaky");
  flaky().failing_function = GetParam().build;
  EXPECT_THAT(error_of(ErrorKind::Device, [&] { work_on(device); }), has_all("Flaky", "cannot build 'affine'"));
  flaky().failing_function = "";
  work_on(device);
}

TEST_P(Faults, RunningOutOfMemoryEmptiesThePoolAndThenSpoilsOnlyTheOutput) {
  flaky().memory_bytes = 16 * kMiB;
  const auto device = open("Flaky");
  device->allocate(3 * kMiB);
  const auto x = device->allocate(7 * kMiB);
  const auto y = device->allocate(7 * kMiB);
  EXPECT_EQ(flaky().used_bytes, 14 * kMiB);

  LoadedExecutable kernel(device, affine_executable(device->target(), {.launches = 2}));
  const auto expected = has_all("Flaky", "out of memory", "'affine'", "7.0 MiB", "14.0 MiB", "16.0 MiB");
  EXPECT_THAT(error_of(ErrorKind::Device, [&] { kernel.run(AffineCall(*x, 1, *y)); }), expected);
  EXPECT_THAT(error_of(ErrorKind::Device, [&] { downloaded(*y); }), expected);
  EXPECT_THAT(error_of(ErrorKind::Device, [&] { kernel.run(AffineCall(*x, 1, *x)); }), expected);
  EXPECT_EQ(downloaded(*x).size(), 7U * kMiB / 4);
}

TEST_P(Faults, ALostDeviceRefusesEverythingAndOthersGoOn) {
  const auto steady = open("Steady");
  for (const char* function : {GetParam().submit, GetParam().wait}) {
    const auto device = open("Flaky");
    LoadedExecutable kernel(device, affine_executable(device->target()));
    const auto x = uploaded(*device, counting(8));
    device->wait();

    flaky().failing_function = function;
    const auto expected = has_all("(Flaky) was lost while running 'affine'", function);
    EXPECT_THAT(error_of(ErrorKind::Device,
                         [&] {
                           kernel.run(AffineCall(*x, 1, *x));
                           device->wait();
                         }),
                expected);
    flaky().failing_function = "";
    EXPECT_THAT(error_of(ErrorKind::Device, [&] { downloaded(*x); }), expected);
    EXPECT_THAT(error_of(ErrorKind::Device, [&] { device->allocate(1); }), expected);
    EXPECT_THAT(error_of(ErrorKind::Device, [&] { kernel.run(AffineCall(*x, 1, *x)); }), expected);
    work_on(steady);
    work_on(open("Flaky"));
  }
}

TEST_P(Faults, AKernelOpensItsDefaultDeviceAgainOnceThatIsLost) {
  const lanecast::Kernel kernel = compile("kernel ones() -> (y: f32[8]) { y[i] = 1.0 }");
  const lanecast::Device first = kernel.device();
  flaky().failing_function = GetParam().submit;
  EXPECT_THAT(error_of(ErrorKind::Device, [&] { kernel().device().wait(); }), HasSubstr("was lost"));
  flaky().failing_function = "";
  const lanecast::Device second = kernel().device();
  second.wait();
  EXPECT_EQ(second.info().name, "Flaky");
  EXPECT_FALSE(second == first);
}

TEST_P(Faults, ASecondStartCompilesNothingUntilSomethingChanges) {
  const auto compilations_of_a_start = [&] {
    flaky().compilations = 0;
    work_on(open("Flaky"));
    return flaky().compilations;
  };
  EXPECT_EQ(compilations_of_a_start(), 1);
  EXPECT_EQ(compilations_of_a_start(), 0);
  flaky().driver = "fake 2";
  EXPECT_EQ(compilations_of_a_start(), 1);
  flaky().name = "Flaky Pro";
  EXPECT_EQ(compilations_of_a_start(), 1);
  flaky().memory_bytes = 64 * kMiB;
  EXPECT_EQ(compilations_of_a_start(), 1);

  std::ofstream(cache_.path() / "kernels-v1.sqlite") << "garbled";
  EXPECT_EQ(compilations_of_a_start(), 1);
  EXPECT_EQ(compilations_of_a_start(), 0);
}

TEST_P(Faults, AMillionCallsLeaveMemoryFlat) {
  const auto device = open("Steady");
  LoadedExecutable kernel(device, affine_executable(device->target(), {.can_fault = true}));
  auto x = device->allocate(64);
  const auto heap_after = [&](int calls) {
    for (int i = 0; i < calls; ++i) {
      auto y = device->allocate(64);
      kernel.run(AffineCall(*x, 1, *y));
      x = std::move(y);
    }
    return mallinfo2().uordblks + mallinfo2().hblkhd;
  };
  const std::size_t before = heap_after(10'000);
  const std::int64_t objects = devices().back().live_objects;
  EXPECT_LT(heap_after(1'000'000), before + 100'000);
  EXPECT_EQ(devices().back().live_objects, objects);
}

}  // namespace
}  // namespace lanecast::runtime
