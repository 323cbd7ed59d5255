// Measures what the runtime itself costs on a device: `overhead [SELECTOR [QUEUE_FAMILY]]`.
// With OVERHEAD_MILLION set, it also makes a million calls. torch_transfers.py gives PyTorch's figures for the same
// transfers.

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <string>
#include <vector>

#include "runtime/kernels/affine.h"
#include "runtime/select/discovery.h"
#include "support/platform/process.h"

namespace lanecast::runtime {
namespace {

constexpr std::int64_t kLargeWords = std::int64_t{1} << 26;

template <typename Action>
double median_seconds(int repeats, Action action) {
  std::vector<double> times;
  for (int i = 0; i < repeats; ++i) {
    const auto start = std::chrono::steady_clock::now();
    action();
    times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

void report(std::string_view what, double value, std::string_view unit) {
  fmt::print("  {:<44} {:>9.1f} {}\n", what, value, unit);
}

double seconds_per_call(LoadedExecutable& kernel, const Call& call, int calls, int repeats) {
  const double batch = median_seconds(repeats, [&] {
    for (int i = 0; i < calls; ++i) kernel.run(call);
    kernel.device()->wait();
  });
  return batch / calls;
}

void measure_tiny_calls(const std::shared_ptr<Device>& device, bool can_fault) {
  LoadedExecutable kernel(device, affine_executable(device->target(), {.can_fault = can_fault}));
  const auto x = uploaded(*device, counting(256));
  const AffineCall call(*x, 1, *x);
  const std::string kind = can_fault ? "checked call" : "call";
  report("tiny " + kind + ", back to back", seconds_per_call(kernel, call, 2000, 9) * 1e6, "us");
  report("tiny " + kind + " and a wait", seconds_per_call(kernel, call, 1, 2001) * 1e6, "us");
  report("tiny " + kind + " and a read",
         1e6 * median_seconds(1001,
                              [&] {
                                kernel.run(call);
                                downloaded(*x);
                              }),
         "us");
}

void measure_chain(const std::shared_ptr<Device>& device) {
  constexpr int kLaunches = 400;
  LoadedExecutable kernel(device, affine_executable(device->target(), {.launches = kLaunches}));
  const auto x = uploaded(*device, counting(256));
  const double seconds = seconds_per_call(kernel, AffineCall(*x, 1, *x), 1, 101);
  report("each of a call's 400 launches, and a wait", seconds / kLaunches * 1e6, "us");
}

void measure_large_calls(const std::shared_ptr<Device>& device, std::int64_t words) {
  LoadedExecutable kernel(device, affine_executable(device->target()));
  const auto x = uploaded(*device, counting(words));
  const auto y = device->allocate(x->bytes());
  const AffineCall call(*x, 3, *y);
  const std::string what = fmt::format("{} MiB map, ", x->bytes() >> 20);
  report(what + "50 back to back", seconds_per_call(kernel, call, 50, 5) * 1e6, "us");
  report(what + "by timestamps", kernel.profile(call)[0].seconds * 1e6, "us");
}

void measure_transfers(Device& device) {
  Words words = counting(kLargeWords);
  const std::span bytes = std::as_writable_bytes(std::span(words));
  const auto buffer = uploaded(device, words);
  const double gigabytes = static_cast<double>(bytes.size()) * 1e-9;
  report("upload of 256 MiB, pageable",
         gigabytes / median_seconds(7,
                                    [&] {
                                      buffer->upload(bytes);
                                      device.wait();
                                    }),
         "GB/s");
  report("download of 256 MiB, pageable", gigabytes / median_seconds(7, [&] { buffer->download(bytes); }), "GB/s");
}

std::int64_t resident_kib() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

void measure_growth(const std::shared_ptr<Device>& device) {
  LoadedExecutable kernel(device, affine_executable(device->target()));
  const auto x = uploaded(*device, counting(256));
  const auto peak_after = [&](int calls) {
    for (int i = 0; i < calls; ++i) kernel.run(AffineCall(*x, 1, *device->allocate(x->bytes())));
    device->wait();
    return resident_kib();
  };
  const std::int64_t before = peak_after(20'000);
  report("growth of memory over a million calls", static_cast<double>(peak_after(1'000'000) - before), "KiB");
}

void measure(const std::vector<std::string>& arguments) {
  DeviceRecord record;
  std::shared_ptr<Device> device;
  const double choosing =
      median_seconds(1, [&] { record = choose_device(arguments.empty() ? "" : arguments[0]).device; });
  if (arguments.size() > 1) record.queue_family = std::stoi(arguments[1]);
  fmt::print("{}{}\n", record.label(),
             record.queue_family ? fmt::format(", queue family {}", *record.queue_family) : "");
  report("starting the driver", choosing * 1e3, "ms");
  report("opening the device", 1e3 * median_seconds(1, [&] { device = Device::open(record); }), "ms");
  report("checking its quirks", 1e3 * median_seconds(1, [&] { device->target(); }), "ms");
  report(
      "building a small kernel",
      1e3 * median_seconds(
                1,
                [&] {
                  LoadedExecutable(device, affine_executable(device->target())).prepare(std::vector<std::int64_t>{1});
                }),
      "ms");
  measure_tiny_calls(device, false);
  measure_tiny_calls(device, true);
  measure_chain(device);
  if (!environment_variable("OVERHEAD_MILLION").empty()) measure_growth(device);
  measure_large_calls(device, kLargeWords / 4);
  measure_large_calls(device, kLargeWords);
  measure_transfers(*device);
}

}  // namespace
}  // namespace lanecast::runtime

int main(int count, char** arguments) try {
  lanecast::runtime::measure({arguments + 1, arguments + count});
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "overhead: {}\n", error.what());
  return 1;
}
