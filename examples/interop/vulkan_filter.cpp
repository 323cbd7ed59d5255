// Filters an application's buffer between two of its own submissions. The host waits only at the end.

#include <lanecast/vulkan.h>

#include <bit>
#include <cstdio>

#include "application.h"
#include "filters.h"

int main() {
  constexpr std::int64_t kHeight = 4;
  constexpr std::int64_t kWidth = 6;
  constexpr std::int64_t kPitch = 32;
  constexpr VkDeviceSize kSize = 1024;
  constexpr VkDeviceSize kImageOffset = 256;

  Application application;
  const Application::Buffer frame = application.make_buffer(kSize);
  const Application::Buffer screen = application.make_buffer(kSize);
  VkSemaphore drawn = application.make_semaphore();
  VkSemaphore filtered = application.make_semaphore();

  const lanecast::Device device = lanecast::vulkan::adopt({.instance = application.instance,
                                                           .api_version = Application::kApiVersion,
                                                           .physical_device = application.physical_device,
                                                           .device = application.device,
                                                           .queue_family = 0,
                                                           .queue = application.queue,
                                                           .features = &application.features});
  const lanecast::Kernel smooth = filters().kernel("smooth");
  const lanecast::Tensor image =
      lanecast::vulkan::wrap(device, {frame.handle, kSize, Application::kUsage, kImageOffset, kPitch},
                             lanecast::ScalarType::F32, {kHeight, kWidth});

  application.submit(VK_NULL_HANDLE, drawn, [&](VkCommandBuffer commands) {
    vkCmdFillBuffer(commands, frame.handle, 0, kSize, std::bit_cast<std::uint32_t>(3.0F));
  });

  lanecast::vulkan::wait_for(device, drawn);
  const lanecast::Tensor smoothed = smooth(image);
  const lanecast::vulkan::Buffer result = lanecast::vulkan::buffer_of(smoothed);
  lanecast::vulkan::signal(device, filtered);

  application.submit(filtered, VK_NULL_HANDLE, [&](VkCommandBuffer commands) {
    const VkBufferCopy all = {static_cast<VkDeviceSize>(result.offset), 0, static_cast<VkDeviceSize>(smoothed.bytes())};
    vkCmdCopyBuffer(commands, result.buffer, screen.handle, 1, &all);
  });

  check(vkQueueWaitIdle(application.queue));
  for (int x = 0; x < kWidth; ++x) std::printf("%g ", static_cast<const float*>(screen.mapped)[kWidth + x]);
  std::printf("on %s\n", device.info().name.c_str());
}
