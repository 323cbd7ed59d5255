// Devices that allow less, or are slower, than the ones at hand.

#include <numeric>

#include "lanecast/lanecast.h"
#include "runtime/fakes/fixture.h"
#include "runtime/kernels/affine.h"

namespace lanecast::runtime {
namespace {

using ModestDevice = WithFakeDrivers;

TEST_F(ModestDevice, GetsFewerThreadsWhereItsDriverRefusesAKernel) {
  machine_.opencl = {{.name = "few registers", .kernel_threads = 48}};
  const Kernel kernel = lanecast::compile("kernel k(x: f32[N, D]) -> (y: f32[N]) { y[n] = sum[d](x[n, d]) }");
  const lanecast::Device device("opencl");
  kernel(Tensor::empty(device, ScalarType::F32, {256, 4096}));
  device.wait();
  EXPECT_THAT(machine_.opencl.front().launched_threads, testing::AllOf(testing::Gt(0), testing::Le(48)));
}

TEST_F(ModestDevice, FillsItsMemoryWithinItsCountOfAllocations) {
  constexpr std::int64_t kBytes = 3 << 20;
  machine_.vulkan = {{.name = "few allocations", .most_allocations = 128}};
  const auto device = Device::open(choose_device("vulkan").device);
  std::vector<std::shared_ptr<Buffer>> buffers(256);
  for (auto& buffer : buffers) buffer = device->allocate(kBytes);
  EXPECT_GE(machine_.vulkan.front().used_bytes, 256 * kBytes);
}

// Its queue has no timestamps either.
TEST_F(ModestDevice, HasLongWorkCutByWhatItIsMeasuredToDo) {
  machine_.vulkan = {{.name = "phone", .type = DeviceType::Integrated, .group_seconds = 0.0005}};
  const auto device = Device::open(choose_device("vulkan").device);
  // A desktop's GPU would take under 0.1 s, and this one takes a second.
  constexpr int kGroups = 2000;
  LoadedExecutable kernel(device,
                          affine_executable(device->target(), {.width = kGroups, .operations_per_element = 80'000}));
  const auto x = uploaded(*device, counting(kGroups * 512));
  kernel.run(AffineCall(*x, 1, *x));
  device->wait();
  const std::vector<std::int64_t>& slices = machine_.vulkan.front().dispatched_groups;
  EXPECT_EQ(std::accumulate(slices.begin(), slices.end(), std::int64_t{0}), kGroups);
  EXPECT_THAT(slices, testing::Each(testing::Le(400)));
  EXPECT_GT(slices.at(1), slices.at(0));
}

}  // namespace
}  // namespace lanecast::runtime
