// A library with a runtime of its own, which keeps a buffer and a kernel in globals until it is unloaded.

#include "lanecast/export.h"
#include "runtime/kernels/affine.h"
#include "runtime/select/discovery.h"

using namespace lanecast::runtime;

namespace {

std::shared_ptr<Buffer> buffer;
std::unique_ptr<LoadedExecutable> kernel;

}  // namespace

/// Whether the result was right. Returns with work still running.
extern "C" LANECAST_API bool compute_and_keep(const char* selector) {
  const auto device = Device::open(choose_device(selector).device);
  kernel = std::make_unique<LoadedExecutable>(device, affine_executable(device->target()));
  buffer = uploaded(*device, counting(100'000));
  kernel->run(AffineCall(*buffer, 3, *buffer));
  const bool right = downloaded(*buffer) == affine(counting(100'000), 3);
  for (int i = 0; i < 20; ++i) kernel->run(AffineCall(*buffer, 3, *buffer));
  return right;
}
