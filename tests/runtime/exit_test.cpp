// The end of a process, and of a library. Each case runs in a fresh process.

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/errors.h"
#include "runtime/kernels/affine.h"
#include "runtime/select/discovery.h"

namespace lanecast::runtime {
namespace {

// Made before any driver starts, and so destroyed after each has shut down.
std::shared_ptr<Buffer> early_buffer;
std::unique_ptr<LoadedExecutable> early_kernel;

class Exit : public testing::TestWithParam<const char*> {
 protected:
  Exit() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

INSTANTIATE_TEST_SUITE_P(Runtime, Exit, testing::Values("opencl", "vulkan"),
                         [](const auto& each) { return each.param; });

[[noreturn]] void exit_with_live_buffers(const char* selector) {
  const auto device = Device::open(choose_device(selector).device);
  early_kernel = std::make_unique<LoadedExecutable>(device, affine_executable(device->target()));
  early_buffer = uploaded(*device, counting(100'000));
  static const auto late_buffer = device->allocate(400'000);
  for (int i = 0; i < 20; ++i) early_kernel->run(AffineCall(*early_buffer, 3, *late_buffer));
  std::exit(0);
}

[[noreturn]] void load_and_unload_twice(const char* selector) {
  for (int round = 0; round < 2; ++round) {
    void* library = dlopen(LANECAST_PLUGIN, RTLD_NOW | RTLD_LOCAL);
    const auto compute = reinterpret_cast<bool (*)(const char*)>(dlsym(library, "compute_and_keep"));
    if (!compute(selector) || dlclose(library) != 0) std::exit(1);
  }
  std::exit(0);
}

[[noreturn]] void use_after_fork(const char* selector) {
  auto buffer = uploaded(*Device::open(choose_device(selector).device), counting(4));
  if (fork() == 0) {
    std::fputs(error_of(ErrorKind::Device, [&] { downloaded(*buffer); }).c_str(), stderr);
    buffer.reset();
    _exit(0);
  }
  int status = -1;
  wait(&status);
  std::exit(status == 0 && downloaded(*buffer) == counting(4) ? 0 : 1);
}

TEST_P(Exit, AForkedChildGetsAnErrorAndNotAHang) {
  EXPECT_EXIT(use_after_fork(GetParam()), testing::ExitedWithCode(0), "do not survive a fork");
}

TEST_P(Exit, IsCleanWithLiveBuffersInGlobals) {
  EXPECT_EXIT(exit_with_live_buffers(GetParam()), testing::ExitedWithCode(0), "");
}

TEST_P(Exit, IsCleanAfterUnloadingTheLibrary) {
  EXPECT_EXIT(load_and_unload_twice(GetParam()), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace lanecast::runtime
