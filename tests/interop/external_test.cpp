#include "lanecast/external.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "driver/helpers.h"

namespace lanecast {
namespace {

/// lavapipe's descriptor is a file in memory, with the allocation somewhere in it.
bool file_holds(int descriptor, const Floats& values) {
  struct stat status = {};
  fstat(descriptor, &status);
  void* mapped = mmap(nullptr, status.st_size, PROT_READ, MAP_SHARED, descriptor, 0);
  close(descriptor);
  if (mapped == MAP_FAILED) return false;
  const std::span words(static_cast<const float*>(mapped), status.st_size / sizeof(float));
  const bool found = std::search(words.begin(), words.end(), values.begin(), values.end()) != words.end();
  munmap(mapped, status.st_size);
  return found;
}

TEST(External, MemoryTakesACallsResultsWithNoCopy) {
  const Device device("vulkan:cpu");
  const ExternalMemory memory(device, 76);
  EXPECT_GE(memory.allocated_bytes(), 76);
  const Kernel axpy = compile(kAxpy);
  const Tensor x = upload(device, {1, 2, 3});
  for (const std::int64_t offset : {0, 20, 64}) {
    const Tensor z = memory.tensor(ScalarType::F32, {3}, offset);
    const auto alpha = static_cast<float>(offset);
    EXPECT_EQ(axpy.profile({x, x, alpha}, {z}).size(), 1U);
    EXPECT_TRUE(file_holds(memory.export_descriptor(), {alpha + 1, 2 * alpha + 2, 3 * alpha + 3})) << offset;
  }
  EXPECT_THAT([&] { memory.tensor(ScalarType::F32, {5}, 64); }, Fails(ErrorKind::Usage, "does not fit"));
}

TEST(External, ATensorKeepsItsMemory) {
  const Device device("vulkan:cpu");
  const Tensor z = ExternalMemory(device, 8).tensor(ScalarType::F32, {2});
  compile(kAxpy).run({Floats{1, 2}, Floats{3, 4}}, {z});
  EXPECT_THAT(z.to_vector<float>(), ElementsAre(5, 8));
}

TEST(External, DevicesThatCannotShareSayWhy) {
  for (const char* selector : {"host", "opencl:cpu"}) {
    EXPECT_THAT([&] { ExternalMemory(Device(selector), 16); }, Fails(ErrorKind::Device, "takes a Vulkan driver"));
  }
  EXPECT_THAT([] { ExternalSemaphore(Device("vulkan:cpu")); }, Fails(ErrorKind::Device, "external_semaphore_fd"));
}

TEST(External, FaultsShowWithNoRead) {
  const Device device;
  const Kernel pick = compile("kernel pick(x: f32[N], at: i32) -> (y: f32) { y = x[at] }");
  const Tensor x = upload(device, {1, 2});
  pick(x, 2);
  EXPECT_THAT([&] { check_faults(device); }, Fails(ErrorKind::Data, "out of range"));
  pick(x, 1);
  check_faults(device);
}

}  // namespace
}  // namespace lanecast
