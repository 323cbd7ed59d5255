#include <algorithm>
#include <cstdio>

#include "driver/calls/handles.h"
#include "driver/calls/kernel_state.h"
#include "driver/helpers.h"
#include "support/stopwatch.h"

namespace lanecast {
namespace {

#ifdef NDEBUG
constexpr double kMostAddedSeconds = 1e-6;
#else
constexpr double kMostAddedSeconds = 1e-4;  // Nothing is optimised, and a sanitizer may be watching.
#endif

/// The quickest of many short batches, which a busy machine does not spoil.
template <typename Call>
double seconds_per_call(const Call& call) {
  constexpr int kCalls = 100;
  double least = 1;
  for (int batch = 0; batch < 100; ++batch) {
    const Stopwatch watch;
    for (int i = 0; i < kCalls; ++i) call();
    least = std::min(least, watch.seconds() / kCalls);
  }
  return least;
}

// Empty tensors launch nothing, which leaves the cost of finding the code and checking the arguments.
TEST(Overhead, OfACachedCallIsUnderAMicrosecond) {
  const Device device("opencl");
  const Kernel axpy = compile(kAxpy);
  const Tensor x = upload(device, {});
  const Tensor z = upload(device, {});
  const auto bound = detail::Access::state(axpy).bind({x, x, 3});
  runtime::Buffer* const input = detail::storage_of(x).buffer.get();
  const runtime::Argument inputs[] = {{input}, {input}, {}};
  runtime::Buffer* const outputs[] = {detail::storage_of(z).buffer.get()};

  const double bare = seconds_per_call([&] { bound->code->loaded->run({{}, inputs, outputs}); });
  const std::vector<Argument> arguments = {x, x, 3.0};
  const double added = seconds_per_call([&] { axpy.run(arguments, std::span(&z, 1)); }) - bare;
  std::printf("a cached call adds %.0f ns\n", added * 1e9);
  EXPECT_LT(added, kMostAddedSeconds);
}

}  // namespace
}  // namespace lanecast
