#include "lanecast/vulkan.h"

#include <numeric>

#include "application.h"
#include "driver/helpers.h"

namespace lanecast {
namespace {

class OwnVulkan : public testing::Test {
 protected:
  static constexpr VkDeviceSize kSize = 1024;

  OwnVulkan() { std::iota(values, values + kSize / 4, 0.0F); }

  Device adopt(const VkPhysicalDeviceFeatures2* features) {
    return vulkan::adopt({application.instance,
                          Application::kApiVersion,
                          application.physical_device,
                          application.device,
                          0,
                          application.queue,
                          {},
                          features,
                          &queue_mutex});
  }
  Tensor wrap(const Device& device, std::int64_t offset, std::int64_t count) const {
    return vulkan::wrap(device, {buffer.handle, kSize, Application::kUsage, offset}, ScalarType::F32, {count});
  }

  Application application;
  std::mutex queue_mutex;
  Application::Buffer buffer = application.make_buffer(kSize);
  float* values = static_cast<float*>(buffer.mapped);
};

TEST_F(OwnVulkan, UsesOnlyWhatWasEnabled) {
  const char* source =
      "kernel k(x: f32[N]) -> (y: f32[N]) { h[i] = f16(x[i]); y[i] = h[i] + f32(i64(x[i]) << 40 >> 40) }";
  for (const bool enabled : {false, true}) {
    const Device device = adopt(enabled ? &application.features : nullptr);
    EXPECT_EQ(std::ranges::count(device.info().capabilities, "i64"), enabled);
    EXPECT_EQ(std::ranges::count(device.info().capabilities, "f16"), 0);
    EXPECT_THAT(compile(source)(wrap(device, 256, 3)).to_vector<float>(), ElementsAre(128, 130, 132));
  }
}

TEST_F(OwnVulkan, WorksBetweenSemaphoresWithNoWaitOnTheHost) {
  const Device device = adopt(&application.features);
  const Kernel axpy = compile(kAxpy);
  vulkan::wait_for(device, application.timeline, 1);
  // Two tensors over the same bytes, which neither start nor end on a boundary.
  axpy.run({wrap(device, 4, 3), wrap(device, 512, 3)}, {wrap(device, 8, 3)});
  vulkan::signal(device, application.timeline, 2);

  values[128] = 1000;
  const VkSemaphoreSignalInfo start = {VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, nullptr, application.timeline, 1};
  ::check(vkSignalSemaphore(application.device, &start));
  const std::uint64_t end = 2;
  const VkSemaphoreWaitInfo wait = {VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &application.timeline, &end};
  ::check(vkWaitSemaphores(application.device, &wait, UINT64_MAX));
  EXPECT_THAT(std::span(values, 6), ElementsAre(0, 1, 1002, 133, 136, 5));
}

TEST_F(OwnVulkan, RefusesWhatItCannotUse) {
  const Device device = adopt(&application.features);
  constexpr ErrorKind kUsage = ErrorKind::Usage;
  EXPECT_THAT([&] { wrap(device, 1020, 2); }, Fails(kUsage, "does not fit a buffer of 1024 bytes"));
  EXPECT_THAT([&] { wrap(Device("vulkan"), 0, 2); }, Fails(kUsage, "adopt the application's"));
  EXPECT_THAT([&] { wrap(Device("host"), 0, 2); }, Fails(kUsage, "a device of vulkan"));
  const vulkan::Buffer storage_only = {buffer.handle, kSize, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
  EXPECT_THAT([&] { vulkan::wrap(device, storage_only, ScalarType::F32, {1}); }, Fails(kUsage, "lacks the usage"));
  EXPECT_THAT([] { vulkan::adopt({}); }, Fails(kUsage, "takes its instance"));
}

}  // namespace
}  // namespace lanecast
