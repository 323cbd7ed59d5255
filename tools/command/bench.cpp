#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "command/call.h"
#include "command/reports.h"
#include "command/values.h"

namespace lanecast::command {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kMostSweepCandidates = 10'000;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

std::vector<Knobs> cross_product(const std::vector<std::string>& sweeps) {
  if (sweeps.empty()) return {};
  std::vector<Knobs> all(1);
  for (const std::string& text : sweeps) {
    const Assignment sweep = parse_assignment(text);
    const std::vector<std::string> values = split(sweep.value, ',');
    if (all.size() * values.size() > kMostSweepCandidates) {
      refuse(ErrorKind::Usage, "the sweep is past the limit of 10,000 combinations");
    }
    std::vector<Knobs> extended;
    for (const Knobs& knobs : all) {
      for (const std::string& value : values) {
        extended.emplace_back(knobs)[sweep.name] = parse_whole_number(value, text);
      }
    }
    all = std::move(extended);
  }
  return all;
}

/// A terminal gets a bar that is drawn over; a log gets a line for each tenth.
Tuning tune_with_progress(const Call& call, double seconds) {
  constexpr int kBarWidth = 30;
  const bool terminal = isatty(STDERR_FILENO) != 0;
  int shown_tenths = -1;
  const auto show = [&](const Tuning& state) {
    const int tenths = static_cast<int>(state.progress * 10);
    if (!terminal && std::exchange(shown_tenths, tenths) == tenths) return;
    tell(fmt::format("{}tuning [{:<{}}] {:3.0f}%, {} trials, best {:<12}{}", terminal ? "\r" : "",
                     std::string(static_cast<std::size_t>(state.progress * kBarWidth), '#'), kBarWidth,
                     state.progress * 100, state.trials, format_seconds(state.best.seconds), terminal ? "" : "\n"));
  };
  Tuning result = tune(call.kernel, call.inputs, {seconds, show});
  if (terminal) tell("\n");
  return result;
}

/// Of three runs, the middle time of each launch.
std::vector<LaunchTime> profile_launches(const Call& call, double call_seconds) {
  std::vector<LaunchTime> launches = call.kernel.profile(call.inputs, call.outputs);
  if (call_seconds > 0.1) return launches;
  const std::vector<LaunchTime> second = call.kernel.profile(call.inputs, call.outputs);
  const std::vector<LaunchTime> third = call.kernel.profile(call.inputs, call.outputs);
  for (std::size_t i = 0; i < launches.size(); ++i) {
    const auto [least, most] = std::minmax(second[i].seconds, third[i].seconds);
    launches[i].seconds = std::clamp(launches[i].seconds, least, most);
  }
  return launches;
}

/// Bytes read and written in a second, over more memory than caches hold.
double measure_copy_rate(const Device& device) {
  const DeviceInfo& info = device.info();
  const std::int64_t wanted = std::int64_t{info.type == "cpu" ? 128 : 512} << 20;
  const std::int64_t bytes = std::min({wanted, info.max_tensor_bytes, info.memory_bytes / 16});
  const Options options{.device = device, .sizes = {{"N", bytes / 4}}};
  const Tensor from = compile("kernel count(N: size) -> (y: u32[N]) { y[i] = u32(i) }", options)();
  const Tensor to = Tensor::empty(device, from.type(), from.shape());
  const Kernel copy = compile("kernel copy(x: u32[N]) -> (y: u32[N]) { y[i] = x[i] }", options);
  return 2 * static_cast<double>(from.bytes()) / copy.time({from}, {to});
}

}  // namespace

void bench_kernel(const Request& request) {
  const std::vector<Knobs> candidates = cross_product(request.sweeps);
  const Clock::time_point start = Clock::now();
  const Program program = load_file(request.file);
  const double parse_seconds = seconds_since(start);
  Call call = set_up_call(request, program, request.random.value_or(0));

  Benchmark result{call.kernel.info().name, call.device.info()};
  if (request.tune) {
    result.tuning = tune_with_progress(call, request.tune_seconds);
    call.preparation.launches = call.kernel.prepare(call.inputs).launches;
  }
  result.preparation = call.preparation;
  if (request.check) {
    call.kernel.run(call.inputs, call.outputs);
    check_outputs(call, request.json ? stderr : stdout);
    result.checked = true;
  }
  result.seconds = call.kernel.time(call.inputs, call.outputs);

  const bool on_host = result.device.api == "host";
  if (!on_host) result.launches = profile_launches(call, result.seconds);
  if (!on_host && call.kernel.info().origin != KernelInfo::Origin::Bundle) {
    // The call's own code may have come from the cache.
    const Clock::time_point generating = Clock::now();
    generate(call.kernel, result.device.api == "opencl" ? Emit::OpenCl : Emit::SpirV, call.inputs);
    result.compile_seconds = parse_seconds + seconds_since(generating);
    result.knobs = knobs(call.kernel, call.inputs);
  }
  if (!on_host && (request.copy_rate || (!request.json && candidates.empty()))) {
    result.copy_bytes_per_second = measure_copy_rate(call.device);
  }
  if (!request.json) print_benchmark(result);

  if (!candidates.empty()) {
    call.outputs.clear();
    sweep(call.kernel, call.inputs, candidates, [&](const Trial& trial) {
      if (!request.json) print_trial(trial, result.seconds);
      result.sweep.push_back(trial);
    });
  }
  if (request.json) fmt::print("{}", benchmark_json(result));
}

}  // namespace lanecast::command
